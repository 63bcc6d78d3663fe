// Tries one part of the HIP runtime, which the first argument names.
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#define GIVES(status, call) assert((call) == (status))
#define OK(call) GIVES(hipSuccess, call)

__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int shared_counter = 5;

struct Scale {
  char unused;
  double factor;
};

__global__ void scale(int *values, Scale by) { values[threadIdx.x] *= by.factor * table[threadIdx.x % 4]; }

__global__ void count() { atomicAdd(&shared_counter, 1); }

__global__ void store_at(int *values, int place) {
  values[place * threadIdx.x] = 1; // The stray store.
}

__global__ void report(const char *name) {
  printf("%d: %s %5.2f %llx %c%%\n", (int)threadIdx.x, name, 1.5 * threadIdx.x, 1ull << 40, 'x');
}

__global__ void insist(int value) { assert(value == 1); }

__global__ void allocate(int **blocks) {
  blocks[threadIdx.x] = (int *)malloc(threadIdx.x ? 64 : 3 << 20);
  *blocks[threadIdx.x] = threadIdx.x;
}

__global__ void release(int **blocks) {
  atomicAdd(&shared_counter, *blocks[threadIdx.x]);
  free(blocks[threadIdx.x]);
}

extern "C" __device__ void __ockl_grid_sync();

__global__ void rotate(int *values) {
  int next = values[(blockIdx.x + 1) % gridDim.x];
#ifndef __gfx90a__
  __ockl_grid_sync();
#endif
  values[blockIdx.x] = next;
}

__global__ void tick(int *out) { *out = clock(); }

__global__ void limits(int *out) { *out = warpSize; }

int *managed(std::vector<int> values) {
  int *memory;
  OK(hipMallocManaged(&memory, values.size() * sizeof(int)));
  return std::copy(values.begin(), values.end(), memory) - values.size();
}

void memory() {
  int *device, *pinned, *both = managed({1, 1}), registered[2] = {1, 1}, back[2], seven = 7;
  OK(hipMalloc(&device, 8));
  OK(hipMemsetD32(device, 1, 2));
  OK(hipHostMalloc(&pinned, 8));
  OK(hipMemcpy(pinned, device, 8, hipMemcpyDefault));
  OK(hipHostRegister(registered, 8, 0));
  OK(hipMemcpyToSymbol(HIP_SYMBOL(table), &seven, 4, 4));
  GIVES(hipErrorInvalidValue, hipMemcpyToSymbol(HIP_SYMBOL(table), &seven, 4, 16));
  for (int *values : {device, pinned, both, registered}) {
    scale<<<1, 2>>>(values, {0, 3.0});
    OK(hipMemcpy(back, values, 8, hipMemcpyDefault));
    assert(back[0] == 3 && back[1] == 21);
  }
  assert(registered[1] == 21 && pinned[1] == 21 && both[1] == 21);
  count<<<2, 3>>>();
  assert(shared_counter == 11);

  hipPointerAttribute_t attributes;
  OK(hipPointerGetAttributes(&attributes, device + 1));
  assert(*(hipMemoryType *)&attributes == hipMemoryTypeDevice && attributes.devicePointer == device + 1);
  GIVES(hipErrorInvalidValue, hipMemcpy(back, device + 1, 8, hipMemcpyDeviceToHost));
  OK(hipFree(device));
  GIVES(hipErrorInvalidValue, hipFree(device));
  GIVES(hipErrorOutOfMemory, hipMalloc(&device, 1ull << 50));
  GIVES(hipErrorOutOfMemory, hipGetLastError());
  OK(hipGetLastError());

  char rows[3][2] = {}, *pitched;
  size_t pitch;
  OK(hipMallocPitch((void **)&pitched, &pitch, 2, 3));
  OK(hipMemset2D(pitched, pitch, 'a', 2, 3));
  OK(hipMemset3D({pitched + 1, pitch, 2, 3}, 'b', {1, 2, 1}));
  OK(hipMemcpy2D(rows, 2, pitched, pitch, 2, 3, hipMemcpyDeviceToHost));
  assert(!memcmp(rows, "ababaa", 6));
}

void properties() {
  hipDeviceProp_t it;
  int lanes, *seen = managed({0}), blocks;
  OK(hipGetDeviceProperties(&it, 0));
  OK(hipDeviceGetAttribute(&lanes, hipDeviceAttributeWarpSize, 0));
  assert(lanes == it.warpSize && it.arch.hasDoubles && it.arch.has3dGrid && !it.arch.hasSurfaceFuncs);
  GIVES(hipErrorInvalidDevice, hipGetDeviceProperties(&it, 1));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, limits, 64, 20000));
  int *times = managed({0, 0});
  tick<<<1, 1>>>(times);
  tick<<<1, 1>>>(times + 1);
  assert(times[1] > times[0]);
  hipFuncAttributes kernel;
  OK(hipFuncGetAttributes(&kernel, (void *)limits));
  limits<<<1, 1025>>>(seen);
  printf("%s %d.%d %d %zu %d %zu %d %d %s\n", it.gcnArchName, it.major, it.minor, it.warpSize, it.sharedMemPerBlock,
         it.multiProcessorCount, it.totalGlobalMem >> 30, blocks, kernel.maxThreadsPerBlock,
         hipGetErrorName(hipGetLastError()));
}

void graph() {
  int *values = managed({1, 1}), calls = 0;
  hipStream_t first, second;
  hipEvent_t event;
  hipGraph_t graph;
  hipGraphExec_t executable;
  hipGraphNode_t nodes[2], last;
  size_t size = 2;
  OK(hipStreamCreate(&first));
  OK(hipStreamCreate(&second));
  OK(hipEventCreate(&event));
  OK(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
  scale<<<1, 1, 0, first>>>(values, {0, 2.0});
  OK(hipEventRecord(event, first));
  OK(hipStreamWaitEvent(second, event, 0));
  OK(hipMemcpyAsync(values + 1, values, 4, hipMemcpyDefault, second));
  OK(hipEventRecord(event, second));
  OK(hipStreamWaitEvent(first, event, 0));
  OK(hipStreamEndCapture(first, &graph));
  OK(hipGraphGetNodes(graph, nodes, &size));
  assert(values[0] == 1 && size == 2);
  hipHostNodeParams callback = {[](void *calls) { ++*(int *)calls; }, &calls};
  OK(hipGraphAddHostNode(&last, graph, nodes, 2, &callback));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int turn = 0; turn < 3; turn++)
    OK(hipGraphLaunch(executable, second));
  assert(values[1] == 8 && calls == 3);
}

void processes() {
  pid_t child = fork();
  int *values = managed({1, 1, 1, 1}), status;
  std::vector<std::thread> threads;
  for (int index = 0; index < 4; index++)
    threads.emplace_back([=] { scale<<<1, 1>>>(values + index, {0, index + 2.0}); });
  for (auto &thread : threads)
    thread.join();
  assert(values[0] == 2 && values[3] == 5);
  assert(child == 0 || (wait(&status) == child && status == 0));
}

void cooperate() {
  int *values = managed({1, 2, 3, 4});
  void *arguments[] = {&values};
  OK(hipLaunchCooperativeKernel((void *)rotate, 4, 64, arguments, 0, 0));
  assert(values[0] == 2 && values[3] == 1);
  GIVES(hipErrorCooperativeLaunchTooLarge, hipLaunchCooperativeKernel((void *)rotate, 9999, 64, arguments, 0, 0));
}

int main(int, char **arguments) {
  std::string part = arguments[1];
  if (part == "memory")
    memory();
  else if (part == "properties")
    properties();
  else if (part == "graph")
    graph();
  else if (part == "processes")
    processes();
  else if (part == "cooperate")
    cooperate();
  else if (part == "printf") {
    char *name = (char *)managed(std::vector<int>(32));
    memset(name, '-', 70);
    printf("before\n");
    report<<<1, 2>>>(name);
    OK(hipDeviceSynchronize());
    printf("after\n");
  } else if (part == "malloc") {
    int **blocks = (int **)managed(std::vector<int>(16));
    allocate<<<1, 8>>>(blocks);
    release<<<1, 8>>>(blocks);
    assert(shared_counter == 5 + 28);
  } else if (part == "assert")
    insist<<<1, 1>>>(2);
  else if (part == "fault") {
    store_at<<<1, 4>>>(managed({0, 0, 0, 0}), 2);
    puts(hipGetErrorName(hipGetLastError()));
  } else
    return 2;
}
