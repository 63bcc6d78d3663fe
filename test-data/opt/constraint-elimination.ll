; passes: constraint-elimination

define i1 @follows(i32 %x, i32 %y) {
entry:
  %c = icmp slt i32 %x, %y
  br i1 %c, label %then, label %join
then:
  %n = add nsw i32 %x, 1
  %d = icmp sle i32 %n, %y
  br label %join
join:
  %r = phi i1 [ %d, %then ], [ false, %entry ]
  ret i1 %r
}

; The difference may wrap.
define i1 @keep_wrapping(i32 %x, i32 %y) {
entry:
  %c = icmp slt i32 %x, %y
  br i1 %c, label %then, label %join
then:
  %n = add i32 %x, -1
  %d = icmp slt i32 %n, %y
  br label %join
join:
  %r = phi i1 [ %d, %then ], [ false, %entry ]
  ret i1 %r
}

define i1 @keep_other_signedness(i32 %x, i32 %y) {
entry:
  %c = icmp slt i32 %x, %y
  br i1 %c, label %then, label %join
then:
  %d = icmp ult i32 %x, %y
  br label %join
join:
  %r = phi i1 [ %d, %then ], [ false, %entry ]
  ret i1 %r
}
