; Constants are not joined into a factor that overflows, or that a kernel which flushes denormals takes for zero.
; expect: 0x71800000 0x3f000000

define amdgpu_kernel void @k(ptr addrspace(1) %io) "denormal-fp-math-f32"="preserve-sign" {
  %next = getelementptr i32, ptr addrspace(1) %io, i64 1
  %one = load i32, ptr addrspace(1) %next
  %small.bits = mul i32 %one, u0x0d800000
  %small = bitcast i32 %small.bits to float
  %half.way = fmul reassoc float %small, 0x4630000000000000
  %product = fmul reassoc float %half.way, 0x4630000000000000
  %large.bits = mul i32 %one, u0x7e800000
  %large = bitcast i32 %large.bits to float
  %quotient = fdiv arcp float %large, 0x47e0000000000000
  store float %product, ptr addrspace(1) %io
  store float %quotient, ptr addrspace(1) %next
  ret void
}
