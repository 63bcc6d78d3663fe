; passes: correlated-propagation

define i32 @bounded(i32 %x) {
entry:
  %c = icmp ult i32 %x, 16
  br i1 %c, label %then, label %join
then:
  %q = sdiv i32 %x, 3
  %big = icmp ugt i32 %x, 20
  %s = select i1 %big, i32 0, i32 %q
  br label %join
join:
  %r = phi i32 [ %s, %then ], [ 0, %entry ]
  ret i32 %r
}

; The bound no longer holds at the join.
define i1 @keep_after_join(i32 %x, ptr addrspace(1) %p) {
entry:
  %c = icmp ult i32 %x, 16
  br i1 %c, label %then, label %join
then:
  store i32 0, ptr addrspace(1) %p
  br label %join
join:
  %big = icmp ugt i32 %x, 20
  ret i1 %big
}

define i32 @cases_and_their_value(i32 %x) {
entry:
  %small = icmp ult i32 %x, 4
  br i1 %small, label %test, label %other
test:
  switch i32 %x, label %other [ i32 2, label %two  i32 9, label %nine ]
two:
  %is_two = icmp eq i32 %x, 2
  %r = zext i1 %is_two to i32
  ret i32 %r
nine:
  ret i32 9
other:
  ret i32 0
}

define i1 @bounds_of_a_phi(i32 %x, i32 %y) {
entry:
  %small = icmp ult i32 %x, 10
  br i1 %small, label %join, label %second
second:
  %is_three = icmp eq i32 %y, 3
  br i1 %is_three, label %join, label %out
join:
  %z = phi i32 [ %x, %entry ], [ %y, %second ]
  %r = icmp ult i32 %z, 10
  ret i1 %r
out:
  ret i1 false
}

define void @masks_divisions_and_overflow(i64 %x, i64 %y, ptr %p) {
  %small = icmp ult i64 %x, 256
  call void @llvm.assume(i1 %small)
  %also = icmp ult i64 %y, 1000
  call void @llvm.assume(i1 %also)
  %masked = and i64 %x, 255
  store volatile i64 %masked, ptr %p
  %quotient = sdiv i64 %x, %y
  store volatile i64 %quotient, ptr %p
  %sum = call i64 @llvm.uadd.sat.i64(i64 %x, i64 %y)
  store volatile i64 %sum, ptr %p
  %product = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %x, i64 %y)
  store volatile { i64, i1 } %product, ptr %p
  ret void
}

define i1 @pointer_that_was_tested(ptr %p) {
entry:
  %is_null = icmp eq ptr %p, null
  br i1 %is_null, label %out, label %some
some:
  %r = icmp ne ptr %p, null
  ret i1 %r
out:
  ret i1 false
}

define float @select_that_repeats_a_branch(i1 %c, float %old, float %new) {
entry:
  br i1 %c, label %work, label %join
work:
  br label %join
join:
  %merged = phi float [ %new, %work ], [ %old, %entry ]
  %r = select i1 %c, float %merged, float %old
  ret float %r
}

define float @keep_select_against_its_branch(i1 %c, float %old, float %new) {
entry:
  br i1 %c, label %work, label %join
work:
  br label %join
join:
  %merged = phi float [ %new, %work ], [ %old, %entry ]
  %r = select i1 %c, float %old, float %merged
  ret float %r
}
