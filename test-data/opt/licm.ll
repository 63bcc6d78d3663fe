; passes: licm

define void @hoists(ptr addrspace(1) noalias %p, ptr addrspace(1) %q, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %v = load i32, ptr addrspace(1) %p
  %m = mul i32 %v, %n
  %at = getelementptr i32, ptr addrspace(1) %q, i32 %i
  store i32 %m, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @keep_volatile_and_atomic(ptr addrspace(1) noalias %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %v = load volatile i32, ptr addrspace(1) %p
  %a = load atomic i32, ptr addrspace(1) %p monotonic, align 4
  store volatile i32 %a, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; Lanes leave the loop one by one.
define void @keep_ballot(ptr addrspace(1) %q, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 true)
  %at = getelementptr i32, ptr addrspace(1) %q, i32 %i
  store i32 %b, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; Another lane may own the address when the condition is false.
define void @keep_conditional_store(ptr addrspace(1) %p, i32 %n, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %c = icmp eq i32 %i, %k
  br i1 %c, label %then, label %join
then:
  store i32 %i, ptr addrspace(1) %p
  br label %join
join:
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
