; passes: amdgpu-attributor

define internal i32 @row() {
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  ret i32 %y
}

define amdgpu_kernel void @needs_y(ptr addrspace(1) %p) {
  %y = call i32 @row()
  store i32 %y, ptr addrspace(1) %p
  ret void
}

; The callee may need anything.
define void @keep_indirect(ptr %f) {
  call void %f()
  ret void
}
