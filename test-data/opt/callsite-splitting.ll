; passes: callsite-splitting

declare void @effect(i32)
declare void @together(i32) convergent

define void @two_constants(i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  br label %join
else:
  br label %join
join:
  %v = phi i32 [ 1, %then ], [ 2, %else ]
  call void @effect(i32 %v)
  ret void
}

define void @keep_convergent(i1 %c) convergent {
entry:
  br i1 %c, label %then, label %else
then:
  br label %join
else:
  br label %join
join:
  %v = phi i32 [ 1, %then ], [ 2, %else ]
  call void @together(i32 %v)
  ret void
}
