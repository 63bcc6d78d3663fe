; passes: lower-switch

define i32 @ranges(i32 %x) {
entry:
  switch i32 %x, label %other [ i32 1, label %low i32 2, label %low i32 9, label %high ]
low:
  ret i32 1
high:
  ret i32 2
other:
  ret i32 0
}

define void @keep_branch(i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  br label %join
join:
  ret void
}
