; passes: sink

define void @to_its_use(i32 %x, i1 %c, ptr addrspace(1) %p) {
entry:
  %m = mul i32 %x, %x
  br i1 %c, label %then, label %join
then:
  store i32 %m, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define void @keep_load_before_a_store(ptr addrspace(1) %p, ptr addrspace(1) %q, i1 %c) {
entry:
  %v = load i32, ptr addrspace(1) %p
  store i32 0, ptr addrspace(1) %q
  br i1 %c, label %then, label %join
then:
  store i32 %v, ptr addrspace(1) %q
  br label %join
join:
  ret void
}

define void @keep_volatile_and_ballot(ptr addrspace(1) %p, i1 %c) {
entry:
  %v = load volatile i32, ptr addrspace(1) %p
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 %c)
  br i1 %c, label %then, label %join
then:
  store i32 %v, ptr addrspace(1) %p
  store i32 %b, ptr addrspace(1) %p
  br label %join
join:
  ret void
}
