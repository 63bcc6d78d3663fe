// One of rocPRIM's device-wide algorithms, which `ALGORITHM` chooses, for three types.

// The headers of HIP 5 call two functions that newer versions of clang no longer declare.
#define __llvm_amdgcn_rcp_f16(x) (1 / (x))
#define __llvm_amdgcn_rcp_2f16(x) (1 / static_cast<_Float16_2>(x))

// Its releases of that time use DPP controls on RDNA 3 that only older GPUs have.
#define ROCPRIM_DISABLE_DPP
#define ROCPRIM_DETAIL_USE_DPP false

#include <hip/hip_runtime.h>
#include <iostream>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>

template <class T> void use(void *space, size_t &bytes, T *in, T *out, size_t count) {
  rocprim::ALGORITHM(space, bytes, in, out, count);
}

template void use(void *, size_t &, int *, int *, size_t);
template void use(void *, size_t &, float *, float *, size_t);
template void use(void *, size_t &, double *, double *, size_t);
