; passes: loop-reduce

define void @strided(ptr addrspace(1) %p, i32 %n, i32 %stride) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %row = mul nsw i32 %i, %stride
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %row
  store i32 0, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @keep_wrapping_index(ptr addrspace(1) %p, i32 %n, i32 %stride) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %row = mul i32 %i, %stride
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %row
  store i32 0, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @buffer_offset(ptr addrspace(8) inreg %buffer, i32 %start, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %index = phi i32 [ %start, %entry ], [ %later, %loop ]
  %offset = shl i32 %index, 1
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 0, ptr addrspace(8) %buffer, i32 %offset, i32 0, i32 0)
  %later = add i32 %index, 64
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
