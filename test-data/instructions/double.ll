; Arithmetic on doubles.
; EMITS: v_add_f64 v_div_fixup_f64

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call float @real(ptr addrspace(1) %data, i32 0)
  %b = call float @real(ptr addrspace(1) %data, i32 1)
  %c = call float @real(ptr addrspace(1) %data, i32 2)
  %x = fpext float %a to double
  %y = fpext float %b to double
  %z = fpext float %c to double
  %sum = fadd double %x, %y
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %sum.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store double %sum, ptr addrspace(1) %sum.at, align 4
  %product = fmul double %x, %z
  %product.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 8
  store double %product, ptr addrspace(1) %product.at, align 4
  %fused = call double @llvm.fma.f64(double %x, double %y, double %z)
  %fused.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 16
  store double %fused, ptr addrspace(1) %fused.at, align 4
  %quotient = fdiv double %x, %y
  %quotient.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 24
  store double %quotient, ptr addrspace(1) %quotient.at, align 4
  %least = call double @llvm.minnum.f64(double %x, double %y)
  %least.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 32
  store double %least, ptr addrspace(1) %least.at, align 4
  %size = call double @llvm.fabs.f64(double %z)
  %root = call double @llvm.sqrt.f64(double %size)
  %root.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 40
  store double %root, ptr addrspace(1) %root.at, align 4
  %floor = call double @llvm.floor.f64(double %quotient)
  %floor.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 48
  store double %floor, ptr addrspace(1) %floor.at, align 4
  %signed = call double @llvm.copysign.f64(double %root, double %x)
  %signed.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 56
  store double %signed, ptr addrspace(1) %signed.at, align 4
  %less = fcmp olt double %x, %z
  %negated = fneg double %y
  %chosen = select i1 %less, double %negated, double %size
  %chosen.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 64
  store double %chosen, ptr addrspace(1) %chosen.at, align 4
  ret void
}
