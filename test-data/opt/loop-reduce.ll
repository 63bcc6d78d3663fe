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
