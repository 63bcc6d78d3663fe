; Small whole numbers, which 8-bit floats hold exactly, come back from them.
; EMITS: v_cvt_pk_fp8_f32 v_cvt_pk_bf8_f32
; GPUS: gfx942 gfx950 gfx1201

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %small = ashr i32 %a, 29
  %other = ashr i32 %b, 29
  %x = sitofp i32 %small to float
  %y = sitofp i32 %other to float
  %low = call i32 @llvm.amdgcn.cvt.pk.fp8.f32(float %x, float %y, i32 0, i1 false)
  %both = call i32 @llvm.amdgcn.cvt.pk.bf8.f32(float %y, float %x, i32 %low, i1 true)
  %second = call float @llvm.amdgcn.cvt.f32.fp8(i32 %both, i32 1)
  %second.bits = bitcast float %second to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %second.bits)
  %fourth = call float @llvm.amdgcn.cvt.f32.bf8(i32 %both, i32 3)
  %fourth.bits = bitcast float %fourth to i32
  call void @out(ptr addrspace(1) %data, i32 1, i32 %fourth.bits)
  ret void
}

define amdgpu_kernel void @reference(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %small = ashr i32 %a, 29
  %other = ashr i32 %b, 29
  %x = sitofp i32 %small to float
  %y = sitofp i32 %other to float
  %second = fadd float %y, 0.0
  %second.bits = bitcast float %second to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %second.bits)
  %fourth = fadd float %x, 0.0
  %fourth.bits = bitcast float %fourth to i32
  call void @out(ptr addrspace(1) %data, i32 1, i32 %fourth.bits)
  ret void
}
