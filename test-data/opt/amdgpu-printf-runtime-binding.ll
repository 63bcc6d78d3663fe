; passes: amdgpu-printf-runtime-binding

@format = private addrspace(4) constant [4 x i8] c"%d\0A\00"
declare i32 @printf(ptr addrspace(4), ...)
declare i32 @other(ptr addrspace(4), ...)

define amdgpu_kernel void @prints(i32 %x) {
  %r = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 %x)
  ret void
}

define amdgpu_kernel void @keep_other(i32 %x) {
  %r = call i32 (ptr addrspace(4), ...) @other(ptr addrspace(4) @format, i32 %x)
  ret void
}
