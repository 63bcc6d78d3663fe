; Shifts, fields, counts and byte permutes.
; EMITS: v_bfrev v_bcnt v_perm

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %c = call i32 @in(ptr addrspace(1) %data, i32 2)
  %by = and i32 %c, 31
  %left = shl i32 %a, %by
  call void @out(ptr addrspace(1) %data, i32 0, i32 %left)
  %funnel = call i32 @llvm.fshr.i32(i32 %a, i32 %b, i32 %c)
  call void @out(ptr addrspace(1) %data, i32 1, i32 %funnel)
  %high = lshr i32 %a, 7
  %field = and i32 %high, 511
  call void @out(ptr addrspace(1) %data, i32 2, i32 %field)
  %differ = xor i32 %a, %b
  %taken = and i32 %differ, %c
  %inserted = xor i32 %taken, %b
  call void @out(ptr addrspace(1) %data, i32 3, i32 %inserted)
  %reversed = call i32 @llvm.bitreverse.i32(i32 %a)
  call void @out(ptr addrspace(1) %data, i32 4, i32 %reversed)
  %swapped = call i32 @llvm.bswap.i32(i32 %b)
  call void @out(ptr addrspace(1) %data, i32 5, i32 %swapped)
  %ones = call i32 @llvm.ctpop.i32(i32 %c)
  call void @out(ptr addrspace(1) %data, i32 6, i32 %ones)
  %leading = call i32 @llvm.ctlz.i32(i32 %field, i1 false)
  call void @out(ptr addrspace(1) %data, i32 7, i32 %leading)
  %trailing = call i32 @llvm.cttz.i32(i32 %left, i1 false)
  call void @out(ptr addrspace(1) %data, i32 8, i32 %trailing)
  %selectors = and i32 %c, 252645135
  %bytes = call i32 @llvm.amdgcn.perm(i32 %a, i32 %b, i32 %selectors)
  call void @out(ptr addrspace(1) %data, i32 9, i32 %bytes)
  %a64 = sext i32 %a to i64
  %by64 = zext i32 %by to i64
  %far = shl i64 %a64, %by64
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %far.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store i64 %far, ptr addrspace(1) %far.at, align 4
  ret void
}
