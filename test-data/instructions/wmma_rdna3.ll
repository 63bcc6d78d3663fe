; RDNA 3's matrix instructions, whose inputs repeat every 16 lanes.
; EMITS: v_wmma_f32 v_wmma_i32
; GPUS: gfx1100 gfx1151

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %row = and i32 %id, 15
  %mine = getelementptr inbounds <16 x i8>, ptr addrspace(1) %data, i32 %row
  %bytes = load <16 x i8>, ptr addrspace(1) %mine
  %a = sitofp <16 x i8> %bytes to <16 x half>
  %b = fneg <16 x half> %a
  %first = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16(<16 x half> %a, <16 x half> %b, <8 x float> zeroinitializer)
  %second = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16(<16 x half> %b, <16 x half> %b, <8 x float> %first)
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %second.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store <8 x float> %second, ptr addrspace(1) %second.at, align 4
  %words = bitcast <16 x i8> %bytes to <4 x i32>
  %whole = call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x16.iu8.v8i32.v4i32(i1 true, <4 x i32> %words, i1 false, <4 x i32> %words, <8 x i32> zeroinitializer, i1 false)
  %whole.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 32
  store <8 x i32> %whole, ptr addrspace(1) %whole.at, align 4
  ret void
}
