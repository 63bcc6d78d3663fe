; passes: loop-idiom

define i32 @counts_bits(i32 %x) {
entry:
  %any = icmp ne i32 %x, 0
  br i1 %any, label %start, label %none
start:
  br label %loop
loop:
  %v = phi i32 [ %x, %start ], [ %rest, %loop ]
  %n = phi i32 [ 0, %start ], [ %next, %loop ]
  %less = add i32 %v, -1
  %rest = and i32 %less, %v
  %next = add i32 %n, 1
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %loop, label %exit
exit:
  %count = phi i32 [ %next, %loop ]
  ret i32 %count
none:
  ret i32 0
}

; A negative number never becomes zero.
define i32 @keep_signed_shift(i32 %x) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %v = phi i32 [ %x, %entry ], [ %rest, %loop ]
  %rest = ashr i32 %v, 1
  %next = add i32 %i, 1
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %loop, label %exit
exit:
  %count = phi i32 [ %next, %loop ]
  ret i32 %count
}
