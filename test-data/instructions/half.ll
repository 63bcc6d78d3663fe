; Arithmetic on halves.
; EMITS: v_add_f16

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call float @real(ptr addrspace(1) %data, i32 0)
  %b = call float @real(ptr addrspace(1) %data, i32 1)
  %c = call float @real(ptr addrspace(1) %data, i32 2)
  %x = fptrunc float %a to half
  %y = fptrunc float %b to half
  %z = fptrunc float %c to half
  %sum = fadd half %x, %y
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %sum.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store half %sum, ptr addrspace(1) %sum.at, align 4
  %product = fmul half %x, %z
  %product.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 4
  store half %product, ptr addrspace(1) %product.at, align 4
  %fused = call half @llvm.fma.f16(half %x, half %y, half %z)
  %fused.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 8
  store half %fused, ptr addrspace(1) %fused.at, align 4
  %quotient = fdiv half %x, %y
  %quotient.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 12
  store half %quotient, ptr addrspace(1) %quotient.at, align 4
  %least = call half @llvm.minnum.f16(half %x, half %y)
  %least.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 16
  store half %least, ptr addrspace(1) %least.at, align 4
  %size = call half @llvm.fabs.f16(half %z)
  %root = call half @llvm.sqrt.f16(half %size)
  %root.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 20
  store half %root, ptr addrspace(1) %root.at, align 4
  %floor = call half @llvm.floor.f16(half %quotient)
  %floor.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 24
  store half %floor, ptr addrspace(1) %floor.at, align 4
  %signed = call half @llvm.copysign.f16(half %root, half %x)
  %signed.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 28
  store half %signed, ptr addrspace(1) %signed.at, align 4
  %less = fcmp olt half %x, %z
  %negated = fneg half %y
  %chosen = select i1 %less, half %negated, half %size
  %chosen.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 32
  store half %chosen, ptr addrspace(1) %chosen.at, align 4
  ret void
}
