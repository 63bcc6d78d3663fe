; passes: loop-load-elim

define void @prefix(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %i
  %v = load i32, ptr addrspace(1) %at
  %w = mul i32 %v, 3
  %to = getelementptr inbounds i8, ptr addrspace(1) %at, i64 4
  store i32 %w, ptr addrspace(1) %to
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @keep_volatile(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %i
  %v = load volatile i32, ptr addrspace(1) %at
  %to = getelementptr inbounds i8, ptr addrspace(1) %at, i64 4
  store i32 %v, ptr addrspace(1) %to
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @keep_barrier(ptr addrspace(3) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr addrspace(3) %p, i32 %i
  %v = load i32, ptr addrspace(3) %at
  %to = getelementptr inbounds i8, ptr addrspace(3) %at, i32 4
  store i32 %v, ptr addrspace(3) %to
  call void @llvm.amdgcn.s.barrier()
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
