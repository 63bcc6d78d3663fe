; passes: amdgpu-promote-kernel-arguments

define amdgpu_kernel void @from_the_host(ptr %p) {
  store i32 0, ptr %p
  ret void
}

define void @keep_function(ptr %p) {
  store i32 0, ptr %p
  ret void
}
