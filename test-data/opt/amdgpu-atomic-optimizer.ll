; passes: amdgpu-atomic-optimizer

define amdgpu_kernel void @counts(ptr addrspace(1) %p) {
  %old = atomicrmw add ptr addrspace(1) %p, i32 1 monotonic
  ret void
}

define amdgpu_kernel void @keep_own_address(ptr addrspace(1) %p) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %old = atomicrmw add ptr addrspace(1) %at, i32 1 monotonic
  ret void
}

define amdgpu_kernel void @keep_volatile(ptr addrspace(1) %p) {
  %old = atomicrmw volatile add ptr addrspace(1) %p, i32 1 monotonic
  ret void
}
