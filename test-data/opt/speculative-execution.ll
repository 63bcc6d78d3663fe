; passes: speculative-execution

define void @lifts(i32 %x, i1 %c, ptr addrspace(1) %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %a = add i32 %x, 1
  store i32 %a, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define void @keep_division_and_ballot(i32 %x, i32 %y, i1 %c, ptr addrspace(1) %p) {
entry:
  br i1 %c, label %then, label %join
then:
  %q = sdiv i32 %x, %y
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  store i32 %q, ptr addrspace(1) %p
  store volatile i32 %b, ptr addrspace(1) %p
  br label %join
join:
  ret void
}
