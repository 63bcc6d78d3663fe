; Dot products.
; EMITS: v_dot2|v_dual_dot2 v_dot4 v_dot8
; GPUS: gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1151 gfx1201

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %x = call float @real(ptr addrspace(1) %data, i32 0)
  %y = call float @real(ptr addrspace(1) %data, i32 1)
  %low = insertelement <2 x float> poison, float %x, i32 0
  %floats = insertelement <2 x float> %low, float %y, i32 1
  %h = fptrunc <2 x float> %floats to <2 x half>
  %g = shufflevector <2 x half> %h, <2 x half> poison, <2 x i32> <i32 1, i32 0>
  %halves = call float @llvm.amdgcn.fdot2(<2 x half> %h, <2 x half> %g, float %x, i1 false)
  %halves.bits = bitcast float %halves to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %halves.bits)
  %a = call i32 @in(ptr addrspace(1) %data, i32 2)
  %b = call i32 @in(ptr addrspace(1) %data, i32 3)
  %c = call i32 @in(ptr addrspace(1) %data, i32 4)
  %bytes = call i32 @llvm.amdgcn.udot4(i32 %a, i32 %b, i32 %c, i1 false)
  call void @out(ptr addrspace(1) %data, i32 1, i32 %bytes)
  %nibbles = call i32 @llvm.amdgcn.udot8(i32 %a, i32 %b, i32 %c, i1 true)
  call void @out(ptr addrspace(1) %data, i32 2, i32 %nibbles)
  ret void
}
