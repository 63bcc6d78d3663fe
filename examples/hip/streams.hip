// Sums two halves of an array on two streams, into a variable on the device. It runs without a GPU:
//
//     clang++ -O2 -g --offload-arch=gfx1100 streams.hip -lamdhip64 -o streams
//     swell exec ./streams
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>

#define CHECK(call)                                                 \
  if (hipError_t status = call) {                                   \
    std::fprintf(stderr, #call ": %s\n", hipGetErrorString(status)); \
    std::exit(1);                                                   \
  }

constexpr int HALF = 1024, BLOCK = 256;

__device__ int total;

__global__ void add_up(const int *values) {
  int sum = values[blockIdx.x * BLOCK + threadIdx.x];
  for (int step = warpSize / 2; step > 0; step /= 2)
    sum += __shfl_down(sum, step);
  if (threadIdx.x % warpSize == 0)
    atomicAdd(&total, sum);
}

__global__ void announce() { printf("the device says %d\n", total); }

int main() {
  int *host, *device, result;
  CHECK(hipHostMalloc(&host, 2 * HALF * sizeof(int)));
  CHECK(hipMalloc(&device, 2 * HALF * sizeof(int)));
  std::iota(host, host + 2 * HALF, 1);

  hipStream_t streams[2];
  for (int half = 0; half < 2; half++) {
    int *part = device + half * HALF;
    CHECK(hipStreamCreate(&streams[half]));
    CHECK(hipMemcpyAsync(part, host + half * HALF, HALF * sizeof(int), hipMemcpyHostToDevice, streams[half]));
    add_up<<<HALF / BLOCK, BLOCK, 0, streams[half]>>>(part);
  }
  hipEvent_t added;
  CHECK(hipEventCreate(&added));
  CHECK(hipEventRecord(added, streams[1]));
  CHECK(hipStreamWaitEvent(streams[0], added, 0));
  announce<<<1, 1, 0, streams[0]>>>();
  CHECK(hipStreamSynchronize(streams[0]));

  CHECK(hipMemcpyFromSymbol(&result, HIP_SYMBOL(total), sizeof result));
  std::printf("the host says %d\n", result);
  return result != HALF * (2 * HALF + 1);
}
