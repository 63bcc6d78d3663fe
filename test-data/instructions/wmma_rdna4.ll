; RDNA 4's matrix instructions.
; EMITS: v_wmma_f32 v_wmma_i32
; GPUS: gfx1201

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %mine = call ptr addrspace(1) @at(ptr addrspace(1) %data, i32 0)
  %bytes = load <8 x i8>, ptr addrspace(1) %mine, align 4
  %a = sitofp <8 x i8> %bytes to <8 x half>
  %b = fneg <8 x half> %a
  %first = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v8f16(<8 x half> %a, <8 x half> %b, <8 x float> zeroinitializer)
  %second = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v8f16(<8 x half> %b, <8 x half> %b, <8 x float> %first)
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %second.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store <8 x float> %second, ptr addrspace(1) %second.at, align 4
  %words = bitcast <8 x i8> %bytes to <2 x i32>
  %whole = call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x16.iu8.v8i32.v2i32(i1 true, <2 x i32> %words, i1 false, <2 x i32> %words, <8 x i32> zeroinitializer, i1 false)
  %whole.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 32
  store <8 x i32> %whole, ptr addrspace(1) %whole.at, align 4
  ret void
}
