; Two values to a register.
; EMITS: v_pk_

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %x = call float @real(ptr addrspace(1) %data, i32 0)
  %y = call float @real(ptr addrspace(1) %data, i32 1)
  %low = insertelement <2 x float> poison, float %x, i32 0
  %floats = insertelement <2 x float> %low, float %y, i32 1
  %h = fptrunc <2 x float> %floats to <2 x half>
  %g = shufflevector <2 x half> %h, <2 x half> poison, <2 x i32> <i32 1, i32 0>
  %sum = fadd <2 x half> %h, %g
  %sum.bits = bitcast <2 x half> %sum to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %sum.bits)
  %fused = call <2 x half> @llvm.fma.v2f16(<2 x half> %h, <2 x half> %g, <2 x half> %h)
  %fused.bits = bitcast <2 x half> %fused to i32
  call void @out(ptr addrspace(1) %data, i32 1, i32 %fused.bits)
  %squares = fmul <2 x float> %floats, %floats
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %squares.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store <2 x float> %squares, ptr addrspace(1) %squares.at, align 4
  %a = call i32 @in(ptr addrspace(1) %data, i32 2)
  %b = call i32 @in(ptr addrspace(1) %data, i32 3)
  %i = bitcast i32 %a to <2 x i16>
  %j = bitcast i32 %b to <2 x i16>
  %product = mul <2 x i16> %i, %j
  %product.bits = bitcast <2 x i16> %product to i32
  call void @out(ptr addrspace(1) %data, i32 2, i32 %product.bits)
  %most = call <2 x i16> @llvm.smax.v2i16(<2 x i16> %i, <2 x i16> %j)
  %most.bits = bitcast <2 x i16> %most to i32
  call void @out(ptr addrspace(1) %data, i32 3, i32 %most.bits)
  %shifted = ashr <2 x i16> %i, <i16 3, i16 9>
  %shifted.bits = bitcast <2 x i16> %shifted to i32
  call void @out(ptr addrspace(1) %data, i32 4, i32 %shifted.bits)
  ret void
}
