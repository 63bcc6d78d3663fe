; passes: amdgpu-lower-kernel-attributes

define amdgpu_kernel void @required(ptr addrspace(1) %out) !reqd_work_group_size !0 {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %at = getelementptr i8, ptr addrspace(4) %packet, i64 6
  %y = load i16, ptr addrspace(4) %at
  store i16 %y, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @keep_volatile(ptr addrspace(1) %out) !reqd_work_group_size !0 {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %at = getelementptr i8, ptr addrspace(4) %packet, i64 6
  %y = load volatile i16, ptr addrspace(4) %at
  store i16 %y, ptr addrspace(1) %out
  ret void
}

!0 = !{i32 8, i32 4, i32 2}
