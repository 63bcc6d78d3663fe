; passes: amdgpu-waterfall

define amdgpu_kernel void @own_callee(ptr addrspace(1) %table) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr ptr, ptr addrspace(1) %table, i32 %id
  %f = load ptr, ptr addrspace(1) %at
  call void %f()
  ret void
}

define amdgpu_kernel void @keep_uniform_callee(ptr %f) {
  call void %f()
  ret void
}
