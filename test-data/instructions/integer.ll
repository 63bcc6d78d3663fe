; Integer arithmetic that differs by lane, in 16, 32 and 64 bits.
; EMITS: v_mul v_add v_cndmask

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %c = call i32 @in(ptr addrspace(1) %data, i32 2)
  %product = mul i32 %a, %b
  call void @out(ptr addrspace(1) %data, i32 0, i32 %product)
  %sum = add i32 %product, %c
  call void @out(ptr addrspace(1) %data, i32 1, i32 %sum)
  %capped = call i32 @llvm.sadd.sat.i32(i32 %a, i32 %b)
  call void @out(ptr addrspace(1) %data, i32 2, i32 %capped)
  %floored = call i32 @llvm.usub.sat.i32(i32 %a, i32 %c)
  call void @out(ptr addrspace(1) %data, i32 3, i32 %floored)
  %size = call i32 @llvm.abs.i32(i32 %a, i1 false)
  call void @out(ptr addrspace(1) %data, i32 4, i32 %size)
  %most = call i32 @llvm.umax.i32(i32 %b, i32 %c)
  call void @out(ptr addrspace(1) %data, i32 5, i32 %most)
  %part = lshr i32 %b, 12
  %divisor = or i32 %part, 1
  %quotient = sdiv i32 %a, %divisor
  call void @out(ptr addrspace(1) %data, i32 6, i32 %quotient)
  %rest = urem i32 %c, %divisor
  call void @out(ptr addrspace(1) %data, i32 7, i32 %rest)
  %less = icmp slt i32 %a, %b
  %chosen = select i1 %less, i32 %c, i32 %product
  call void @out(ptr addrspace(1) %data, i32 8, i32 %chosen)
  %a16 = trunc i32 %a to i16
  %b16 = trunc i32 %b to i16
  %short = mul i16 %a16, %b16
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %short.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store i16 %short, ptr addrspace(1) %short.at, align 4
  %a64 = sext i32 %a to i64
  %b64 = zext i32 %b to i64
  %long = mul i64 %a64, %b64
  %long.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 4
  store i64 %long, ptr addrspace(1) %long.at, align 4
  %carried = sub i64 %long, %a64
  %carried.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 12
  store i64 %carried, ptr addrspace(1) %carried.at, align 4
  ret void
}
