; passes: amdgpu-promote-alloca-to-vector

define amdgpu_kernel void @indexed(i32 %i, i32 %j, ptr addrspace(1) %p) {
  %a = alloca [4 x i32], addrspace(5)
  %to = getelementptr [4 x i32], ptr addrspace(5) %a, i32 0, i32 %i
  store i32 1, ptr addrspace(5) %to
  %from = getelementptr [4 x i32], ptr addrspace(5) %a, i32 0, i32 %j
  %v = load i32, ptr addrspace(5) %from
  store i32 %v, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @keep_volatile(i32 %i) {
  %a = alloca [4 x i32], addrspace(5)
  %to = getelementptr [4 x i32], ptr addrspace(5) %a, i32 0, i32 %i
  store volatile i32 1, ptr addrspace(5) %to
  ret void
}
