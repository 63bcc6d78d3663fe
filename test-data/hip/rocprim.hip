// rocPRIM's warp, block and device algorithms, held against the standard library's.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <rocprim/rocprim.hpp>
#include <vector>

constexpr unsigned BLOCK = 128, ITEMS = 4, TILE = BLOCK * ITEMS, WARP = 16, COUNT = 20000;
using Values = std::vector<unsigned>;

__global__ __launch_bounds__(BLOCK) void warp_scan(const unsigned *in, unsigned *out) {
  using Scan = rocprim::warp_scan<unsigned, WARP>;
  __shared__ Scan::storage_type storage[BLOCK / WARP];
  Scan().inclusive_scan(in[threadIdx.x], out[threadIdx.x], storage[threadIdx.x / WARP]);
}

__global__ __launch_bounds__(BLOCK) void warp_sort(const unsigned *in, unsigned *out) {
  unsigned key = in[threadIdx.x];
  rocprim::warp_sort<unsigned, WARP>().sort(key);
  out[threadIdx.x] = key;
}

template <class Algorithm> __global__ __launch_bounds__(BLOCK) void on_tile(unsigned *in, unsigned *out, Algorithm run) {
  unsigned items[ITEMS];
  rocprim::block_load<unsigned, BLOCK, ITEMS, rocprim::block_load_method::block_load_transpose>().load(in, items);
  run(items);
  rocprim::block_store_direct_blocked(threadIdx.x, out, items);
}

int main() {
  unsigned *in, *out, *found, failures = 0;
  void *storage;
  size_t size = 16 << 20;
  if (hipMallocManaged(&in, 4 * COUNT) || hipMallocManaged(&out, 4 * COUNT) || hipMallocManaged(&found, 4) ||
      hipMalloc(&storage, size))
    return 1;
  std::generate_n(in, COUNT, std::mt19937());
  auto check = [&](const char *name, hipError_t status, const Values &expected) {
    bool is_right = !status && !hipDeviceSynchronize() && std::equal(expected.begin(), expected.end(), out);
    std::printf("%s is %s\n", name, is_right ? "right" : "WRONG");
    std::fill_n(out, COUNT, 0);
    failures += !is_right;
  };
  // The first values, with each group of them summed up or sorted.
  auto in_groups = [&](unsigned count, unsigned group, bool sorts) {
    Values values(in, in + count);
    for (auto at = values.begin(); at != values.end(); at += group)
      sorts ? std::sort(at, at + group) : (void)std::partial_sum(at, at + group, at);
    return values;
  };

  warp_scan<<<1, BLOCK>>>(in, out);
  check("warp scan", hipGetLastError(), in_groups(BLOCK, WARP, false));
  warp_sort<<<1, BLOCK>>>(in, out);
  check("warp sort", hipGetLastError(), in_groups(BLOCK, WARP, true));
  on_tile<<<1, BLOCK>>>(in, out, [] __device__(auto &it) { rocprim::block_scan<unsigned, BLOCK>().inclusive_scan(it, it); });
  check("block scan", hipGetLastError(), in_groups(TILE, TILE, false));
  on_tile<<<1, BLOCK>>>(in, out, [] __device__(auto &it) { rocprim::block_reduce<unsigned, BLOCK>().reduce(it, it[0]); });
  check("block reduce", hipGetLastError(), {std::accumulate(in, in + TILE, 0u)});
  on_tile<<<1, BLOCK>>>(in, out, [] __device__(auto &it) { rocprim::block_radix_sort<unsigned, BLOCK, ITEMS>().sort(it); });
  check("block radix sort", hipGetLastError(), in_groups(TILE, TILE, true));

  check("device reduce", rocprim::reduce(storage, size, in, out, COUNT), {std::accumulate(in, in + COUNT, 0u)});
  check("device scan", rocprim::inclusive_scan(storage, size, in, out, COUNT), in_groups(COUNT, COUNT, false));
  check("device merge sort", rocprim::merge_sort(storage, size, in, out, COUNT), in_groups(COUNT, COUNT, true));
  auto is_odd = [] __host__ __device__(unsigned value) -> bool { return value % 2; };
  Values odd;
  std::copy_if(in, in + COUNT, std::back_inserter(odd), is_odd);
  check("device select", rocprim::select(storage, size, in, out, found, COUNT, is_odd), odd);
  Values bins(16);
  std::for_each(in, in + COUNT, [&](unsigned value) { value >> 31 || bins[value >> 27]++; });
  check("device histogram", rocprim::histogram_even(storage, size, in, COUNT, out, 17, 0u, 1u << 31), bins);
  return failures > 0 || *found != odd.size();
}
