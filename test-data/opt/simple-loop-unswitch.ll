; passes: simple-loop-unswitch

define void @invariant_exit(ptr addrspace(1) %p, i32 %n, i1 %c) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  br i1 %c, label %join, label %early
join:
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
early:
  ret void
}

define void @keep_after_a_barrier(i32 %n, i1 %c) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  call void @llvm.amdgcn.s.barrier()
  br i1 %c, label %join, label %early
join:
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
early:
  ret void
}

define void @invariant_part_of_an_exit_test(ptr addrspace(1) %p, i32 %n, i1 %c) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i32 %i, %n
  %goes = select i1 %more, i1 %c, i1 false
  br i1 %goes, label %body, label %exit
body:
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, 1
  br label %loop
exit:
  ret void
}

define void @case_that_leaves(ptr addrspace(1) %p, i32 %mode) {
entry:
  br label %loop
loop:
  switch i32 %mode, label %latch [ i32 1, label %exit  i32 2, label %other ]
other:
  store volatile i32 2, ptr addrspace(1) %p
  br label %latch
latch:
  store volatile i32 0, ptr addrspace(1) %p
  br label %loop
exit:
  ret void
}

define void @keep_part_that_does_not_leave(ptr addrspace(1) %p, i32 %n, i1 %c) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i32 %i, %n
  %goes = or i1 %more, %c
  br i1 %goes, label %body, label %exit
body:
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, 1
  br label %loop
exit:
  ret void
}

define void @keep_after_a_ballot(ptr addrspace(1) %p, i1 %c) {
entry:
  br label %loop
loop:
  %lanes = call i32 @llvm.amdgcn.ballot.i32(i1 true)
  br i1 %c, label %latch, label %exit
latch:
  store volatile i32 %lanes, ptr addrspace(1) %p
  br label %loop
exit:
  ret void
}
