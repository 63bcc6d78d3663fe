; The approximate functions of the hardware.
; EMITS: v_rcp_f32 v_rsq_f32 v_exp_f32 v_log_f32 v_sin_f32 v_cos_f32

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %x = call float @real(ptr addrspace(1) %data, i32 0)
  %size = call float @llvm.fabs.f32(float %x)
  %turns = fmul float %x, 0.03125
  %rcp = call float @llvm.amdgcn.rcp.f32(float %x)
  %rcp.bits = bitcast float %rcp to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %rcp.bits)
  %rsq = call float @llvm.amdgcn.rsq.f32(float %size)
  %rsq.bits = bitcast float %rsq to i32
  call void @out(ptr addrspace(1) %data, i32 1, i32 %rsq.bits)
  %exp2 = call float @llvm.amdgcn.exp2.f32(float %x)
  %exp2.bits = bitcast float %exp2 to i32
  call void @out(ptr addrspace(1) %data, i32 2, i32 %exp2.bits)
  %log = call float @llvm.amdgcn.log.f32(float %size)
  %log.bits = bitcast float %log to i32
  call void @out(ptr addrspace(1) %data, i32 3, i32 %log.bits)
  %sin = call float @llvm.amdgcn.sin.f32(float %turns)
  %sin.bits = bitcast float %sin to i32
  call void @out(ptr addrspace(1) %data, i32 4, i32 %sin.bits)
  %cos = call float @llvm.amdgcn.cos.f32(float %turns)
  %cos.bits = bitcast float %cos to i32
  call void @out(ptr addrspace(1) %data, i32 5, i32 %cos.bits)
  ret void
}
