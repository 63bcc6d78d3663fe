; passes: lower-expect

define void @unlikely(i1 %c, ptr addrspace(1) %p) {
entry:
  %e = call i1 @llvm.expect.i1(i1 %c, i1 false)
  br i1 %e, label %then, label %join
then:
  store i32 0, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define void @keep_plain_branch(i1 %c, ptr addrspace(1) %p) {
entry:
  br i1 %c, label %then, label %join
then:
  store i32 0, ptr addrspace(1) %p
  br label %join
join:
  ret void
}
