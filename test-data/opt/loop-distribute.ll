; passes: loop-distribute

define void @splits(ptr addrspace(1) noalias %p, ptr addrspace(1) noalias %q, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %i
  %v = load i32, ptr addrspace(1) %at
  %to = getelementptr inbounds i8, ptr addrspace(1) %at, i64 4
  store i32 %v, ptr addrspace(1) %to
  %other = getelementptr inbounds i32, ptr addrspace(1) %q, i32 %i
  store i32 %i, ptr addrspace(1) %other
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit, !llvm.loop !0
exit:
  ret void
}

define void @keep_overlap(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %i
  %v = load i32, ptr addrspace(1) %at
  %to = getelementptr inbounds i8, ptr addrspace(1) %at, i64 4
  store i32 %v, ptr addrspace(1) %to
  %other = getelementptr inbounds i32, ptr addrspace(1) %q, i32 %i
  store i32 %i, ptr addrspace(1) %other
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit, !llvm.loop !2
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.distribute.enable", i1 true}
!2 = distinct !{!2, !1}
