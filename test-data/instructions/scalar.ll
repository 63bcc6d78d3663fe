; Uniform values: scalar loads and the scalar ALU.
; EMITS: s_load s_mul s_cselect

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %constant = addrspacecast ptr addrspace(1) %data to ptr addrspace(4)
  %words = load <4 x i32>, ptr addrspace(4) %constant, align 16
  %a = extractelement <4 x i32> %words, i32 0
  %b = extractelement <4 x i32> %words, i32 1
  %c = extractelement <4 x i32> %words, i32 3
  %product = mul i32 %a, %b
  call void @out(ptr addrspace(1) %data, i32 0, i32 %product)
  %difference = sub i32 %product, %c
  call void @out(ptr addrspace(1) %data, i32 1, i32 %difference)
  %by = and i32 %c, 31
  %shifted = ashr i32 %a, %by
  call void @out(ptr addrspace(1) %data, i32 2, i32 %shifted)
  %least = call i32 @llvm.smin.i32(i32 %a, i32 %b)
  call void @out(ptr addrspace(1) %data, i32 3, i32 %least)
  %ones = call i32 @llvm.ctpop.i32(i32 %b)
  call void @out(ptr addrspace(1) %data, i32 4, i32 %ones)
  %less = icmp ult i32 %b, %c
  %chosen = select i1 %less, i32 %a, i32 %product
  call void @out(ptr addrspace(1) %data, i32 5, i32 %chosen)
  %pairs = bitcast <4 x i32> %words to <2 x i64>
  %x = extractelement <2 x i64> %pairs, i32 0
  %y = extractelement <2 x i64> %pairs, i32 1
  %sum = add i64 %x, %y
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %sum.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store i64 %sum, ptr addrspace(1) %sum.at, align 4
  %long = mul i64 %x, %y
  %long.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 8
  store i64 %long, ptr addrspace(1) %long.at, align 4
  ret void
}
