// Kernels that between them use much of what clang emits. They need no device library.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef struct {
  int scale;
  short offsets[3];
} Settings;

constant int PRIMES[8] = {2, 3, 5, 7, 11, 13, 17, 19};

static uint item(void) { return __builtin_amdgcn_workitem_id_x(); }

__attribute__((noinline)) static int collatz_steps(long n) {
  int steps = 0;
  for (; n != 1; steps++)
    n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

kernel void integers(global int *out, global int *total, local int *shared, Settings settings) {
  int counts[5] = {0};
  for (uint digits = item() * 7919; digits; digits /= 5)
    counts[digits % 5]++;
  shared[item()] = collatz_steps(item() + 1);
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  int value = shared[63 - item()] * settings.scale + settings.offsets[item() % 3];
  switch (item() % 4) {
  case 0: value += PRIMES[item() / 8]; break;
  case 1: value -= counts[item() % 5]; break;
  case 2: value ^= __builtin_popcount(item()); break;
  }
  out[item()] = value;
  __atomic_fetch_add(total, value, __ATOMIC_RELAXED);
}

kernel void floats(global float4 *vectors, global half *halves, global double *doubles) {
  float4 vector = vectors[item()];
  vectors[item()] = vector.wzyx * 2.0f + (float4)(1, 2, 3, 4);
  halves[item()] = (half)vector.x * (half)vector.y;
  doubles[item()] = __builtin_fabs((double)vector.z) / 3;
}

kernel void assembly(global uint *out, uint uniform) {
  uint sum, shifted, loaded;
  __asm__("s_lshl_b32 %0, %1, %2" : "=s"(shifted) : "s"(__builtin_amdgcn_readfirstlane(uniform)), "i"(3) : "scc");
  __asm__("v_add_nc_u32 %0, %1, %2" : "=v"(sum) : "s"(shifted), "v"(item()));
  __asm__ volatile("global_load_b32 %0, %1, off\ns_waitcnt vmcnt(0)" : "=&v"(loaded) : "v"(out + item()) : "memory");
  __asm__("v_mov_b32 v7, %1\nv_xor_b32 %0, v7, %0" : "+v"(sum) : "v"(loaded) : "v7");
  out[item()] = sum;
}
