; passes: loop-simplify

define void @two_latches(i1 %a, i1 %b, i1 %c) {
entry:
  br i1 %a, label %loop, label %exit
loop:
  br i1 %b, label %loop, label %latch
latch:
  br i1 %c, label %loop, label %exit
exit:
  ret void
}

define void @keep_simple(i32 %n) {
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
