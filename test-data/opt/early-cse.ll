; passes: early-cse

; The survivor loses `nsw`, which only one of the two promised.
define i32 @merges(i32 %x, i32 %y, ptr addrspace(1) %p) {
  %a = add nsw i32 %x, %y
  %b = add i32 %y, %x
  store i32 %a, ptr addrspace(1) %p
  %v = load i32, ptr addrspace(1) %p
  %r = mul i32 %v, %b
  ret i32 %r
}

define i32 @keep_volatile(ptr addrspace(1) %p) {
  %a = load volatile i32, ptr addrspace(1) %p
  %b = load volatile i32, ptr addrspace(1) %p
  %r = add i32 %a, %b
  ret i32 %r
}

; Another wave's store may become visible in between.
define i32 @keep_load_after_acquire(ptr addrspace(1) %p, ptr addrspace(3) %flag) {
  %a = load i32, ptr addrspace(1) %p
  %f = load atomic i32, ptr addrspace(3) %flag acquire, align 4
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
