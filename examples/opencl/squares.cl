// Each workgroup of 64 work-items sums the squares of its global ids. It needs no device library.
kernel void sum_squares(global uint *sums) {
  local uint partial[64];
  uint item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
  partial[item] = (group * 64 + item) * (group * 64 + item);
  for (uint stride = 32; stride > 0; stride /= 2) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    if (item < stride)
      partial[item] += partial[item + stride];
  }
  if (item == 0)
    sums[group] = partial[0];
}
