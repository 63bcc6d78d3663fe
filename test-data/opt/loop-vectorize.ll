; passes: loop-vectorize

define void @doubles(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds half, ptr addrspace(1) %p, i32 %i
  %v = load half, ptr addrspace(1) %at
  %w = fadd half %v, %v
  store half %w, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, 64
  br i1 %more, label %loop, label %exit, !llvm.loop !0
exit:
  ret void
}

define void @keep_recurrence(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds half, ptr addrspace(1) %p, i32 %i
  %v = load half, ptr addrspace(1) %at
  %to = getelementptr inbounds i8, ptr addrspace(1) %at, i64 2
  store half %v, ptr addrspace(1) %to
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, 64
  br i1 %more, label %loop, label %exit, !llvm.loop !2
exit:
  ret void
}

define void @keep_volatile(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds half, ptr addrspace(1) %p, i32 %i
  store volatile half 0.0, ptr addrspace(1) %at
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, 64
  br i1 %more, label %loop, label %exit, !llvm.loop !3
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.vectorize.width", i32 2}
!2 = distinct !{!2, !1}
!3 = distinct !{!3, !1}
