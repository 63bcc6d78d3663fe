; Conversions between integers and each kind of float.
; EMITS: v_cvt_

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %x = call float @real(ptr addrspace(1) %data, i32 2)
  %signed = sitofp i32 %a to float
  %signed.bits = bitcast float %signed to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %signed.bits)
  %unsigned = uitofp i32 %b to float
  %unsigned.bits = bitcast float %unsigned to i32
  call void @out(ptr addrspace(1) %data, i32 1, i32 %unsigned.bits)
  %byte = and i32 %b, 255
  %small = uitofp i32 %byte to float
  %small.bits = bitcast float %small to i32
  call void @out(ptr addrspace(1) %data, i32 2, i32 %small.bits)
  %whole = fptosi float %x to i32
  call void @out(ptr addrspace(1) %data, i32 3, i32 %whole)
  %capped = call i32 @llvm.fptoui.sat.i32.f32(float %signed)
  call void @out(ptr addrspace(1) %data, i32 4, i32 %capped)
  %third = fdiv float %x, 3.0
  %half = fptrunc float %third to half
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %half.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store half %half, ptr addrspace(1) %half.at, align 4
  %widened = fpext half %half to float
  %widened.bits = bitcast float %widened to i32
  call void @out(ptr addrspace(1) %data, i32 5, i32 %widened.bits)
  %brain = fptrunc float %third to bfloat
  %brain.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 4
  store bfloat %brain, ptr addrspace(1) %brain.at, align 4
  %double = sitofp i32 %a to double
  %double.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 8
  store double %double, ptr addrspace(1) %double.at, align 4
  %cube = fmul double %double, 1.0e+06
  %long = fptosi double %cube to i64
  %long.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 16
  store i64 %long, ptr addrspace(1) %long.at, align 4
  %rounded = sitofp i64 %long to float
  %rounded.bits = bitcast float %rounded to i32
  call void @out(ptr addrspace(1) %data, i32 6, i32 %rounded.bits)
  ret void
}
