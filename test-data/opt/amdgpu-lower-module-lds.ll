; passes: amdgpu-lower-module-lds<addresses>

@byte = internal addrspace(3) global i8 poison
@wide = internal addrspace(3) global [2 x i64] poison, align 8

define amdgpu_kernel void @both() {
  store i8 1, ptr addrspace(3) @byte
  store i64 2, ptr addrspace(3) @wide
  ret void
}

define void @keep_pointer(ptr addrspace(3) %p) {
  store i8 1, ptr addrspace(3) %p
  ret void
}
