; passes: loop-rotate

define void @tested_at_the_top(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %c = icmp slt i32 %i, %n
  br i1 %c, label %join, label %exit
join:
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add nsw i32 %i, 1
  br label %loop
exit:
  ret void
}

define void @keep_barrier_in_the_header(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  call void @llvm.amdgcn.s.barrier()
  %c = icmp slt i32 %i, %n
  br i1 %c, label %join, label %exit
join:
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add nsw i32 %i, 1
  br label %loop
exit:
  ret void
}
