// Computes y = a * sin(x) + y on the GPU.
#include <hip/hip_runtime.h>

#include <cstdio>

extern "C" __global__ void saxpy(float a, const float *x, float *y, int count) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count)
    y[at] += a * sinf(x[at]);
}

int main() {
  float host[2] = {0.5f, 1.0f}, *device;
  if (hipMalloc(&device, sizeof host) || hipMemcpy(device, host, sizeof host, hipMemcpyHostToDevice))
    return std::puts("there is no GPU"), 1;
  saxpy<<<1, 64>>>(2.0f, device, device + 1, 1);
  if (hipMemcpy(host, device, sizeof host, hipMemcpyDeviceToHost))
    return 1;
  std::printf("%f\n", host[1]);
}
