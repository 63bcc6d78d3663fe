; passes: fix-irreducible

define void @two_entries(i1 %a, i1 %b, ptr addrspace(1) %p) {
entry:
  br i1 %a, label %left, label %right
left:
  store volatile i32 1, ptr addrspace(1) %p
  br label %right
right:
  br i1 %b, label %left, label %exit
exit:
  ret void
}

define void @keep_loop(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
