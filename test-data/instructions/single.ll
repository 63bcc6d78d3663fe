; Arithmetic on floats, with exact division and roots.
; EMITS: v_mul_f32|v_dual_mul_f32 v_div_fixup_f32

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %x = call float @real(ptr addrspace(1) %data, i32 0)
  %y = call float @real(ptr addrspace(1) %data, i32 1)
  %z = call float @real(ptr addrspace(1) %data, i32 2)
  %sum = fadd float %x, %y
  %sum.bits = bitcast float %sum to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %sum.bits)
  %product = fmul float %x, %z
  %product.bits = bitcast float %product to i32
  call void @out(ptr addrspace(1) %data, i32 1, i32 %product.bits)
  %fused = call float @llvm.fma.f32(float %x, float %y, float %z)
  %fused.bits = bitcast float %fused to i32
  call void @out(ptr addrspace(1) %data, i32 2, i32 %fused.bits)
  %quotient = fdiv float %x, %y
  %quotient.bits = bitcast float %quotient to i32
  call void @out(ptr addrspace(1) %data, i32 3, i32 %quotient.bits)
  %least = call float @llvm.minnum.f32(float %x, float %y)
  %least.bits = bitcast float %least to i32
  call void @out(ptr addrspace(1) %data, i32 4, i32 %least.bits)
  %size = call float @llvm.fabs.f32(float %z)
  %root = call float @llvm.sqrt.f32(float %size)
  %root.bits = bitcast float %root to i32
  call void @out(ptr addrspace(1) %data, i32 5, i32 %root.bits)
  %floor = call float @llvm.floor.f32(float %quotient)
  %floor.bits = bitcast float %floor to i32
  call void @out(ptr addrspace(1) %data, i32 6, i32 %floor.bits)
  %signed = call float @llvm.copysign.f32(float %root, float %x)
  %signed.bits = bitcast float %signed to i32
  call void @out(ptr addrspace(1) %data, i32 7, i32 %signed.bits)
  %less = fcmp olt float %x, %z
  %negated = fneg float %y
  %chosen = select i1 %less, float %negated, float %size
  %chosen.bits = bitcast float %chosen to i32
  call void @out(ptr addrspace(1) %data, i32 8, i32 %chosen.bits)
  ret void
}
