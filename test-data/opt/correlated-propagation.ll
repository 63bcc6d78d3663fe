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
