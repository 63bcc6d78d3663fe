; CDNA's matrix instructions, the second of which needs the first's result.
; EMITS: v_mfma_f32_16x16x16 v_mfma_f32_32x32x8
; GPUS: gfx90a gfx942 gfx950

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %mine = call ptr addrspace(1) @at(ptr addrspace(1) %data, i32 0)
  %bytes = load <4 x i8>, ptr addrspace(1) %mine, align 4
  %a = sitofp <4 x i8> %bytes to <4 x half>
  %b = fneg <4 x half> %a
  %first = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %a, <4 x half> %b, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %second = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(<4 x half> %b, <4 x half> %b, <4 x float> %first, i32 0, i32 0, i32 0)
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %second.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store <4 x float> %second, ptr addrspace(1) %second.at, align 4
  %large = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x8f16(<4 x half> %a, <4 x half> %a, <16 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %large.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 16
  store <16 x float> %large, ptr addrspace(1) %large.at, align 4
  ret void
}
