; No GPU computes with `fp128`.
; gpus: gfx1100
; refused: arithmetic on `fp128`

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %x = load fp128, ptr addrspace(1) %io
  %y = fptrunc fp128 %x to double
  %p0 = getelementptr i32, ptr addrspace(1) %io, i32 0
  store double %y, ptr addrspace(1) %p0, align 4
  ret void
}
