; passes: gvn

define i32 @stored_on_both_sides(ptr addrspace(1) %p, i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %else
then:
  store i32 1, ptr addrspace(1) %p
  br label %join
else:
  store i32 %x, ptr addrspace(1) %p
  br label %join
join:
  %v = load i32, ptr addrspace(1) %p
  ret i32 %v
}

define i32 @past_a_neighbour(ptr addrspace(1) %p) {
  %a = load i32, ptr addrspace(1) %p
  %q = getelementptr i8, ptr addrspace(1) %p, i64 4
  store i32 0, ptr addrspace(1) %q
  %b = load i32, ptr addrspace(1) %p
  %r = add i32 %a, %b
  ret i32 %r
}

define i32 @keep_past_an_alias(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %a = load i32, ptr addrspace(1) %p
  store i32 0, ptr addrspace(1) %q
  %b = load i32, ptr addrspace(1) %p
  %r = add i32 %a, %b
  ret i32 %r
}

define i32 @keep_volatile_and_atomic(ptr addrspace(1) %p) {
  store i32 0, ptr addrspace(1) %p
  %a = load volatile i32, ptr addrspace(1) %p
  %b = load atomic i32, ptr addrspace(1) %p monotonic, align 4
  %r = add i32 %a, %b
  ret i32 %r
}

define i32 @keep_past_a_fence(ptr addrspace(1) noalias %p) {
  %a = load i32, ptr addrspace(1) %p
  fence acq_rel
  call void @llvm.amdgcn.s.barrier()
  %b = load i32, ptr addrspace(1) %p
  %r = add i32 %a, %b
  ret i32 %r
}

define void @keep_ballots(i1 %c, i1 %v, ptr addrspace(1) %p) {
entry:
  %a = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
  br i1 %c, label %then, label %join
then:
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
  %r = xor i32 %a, %b
  store i32 %r, ptr addrspace(1) %p
  br label %join
join:
  ret void
}
