; passes: loop-sink

define void @cold_use(ptr addrspace(1) %p, i32 %n) !prof !0 {
entry:
  %m = mul i32 %n, %n
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %c = icmp eq i32 %i, 77
  br i1 %c, label %then, label %join, !prof !1
then:
  store i32 %m, ptr addrspace(1) %p
  br label %join
join:
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit, !prof !2
exit:
  ret void
}

define void @keep_without_a_profile(ptr addrspace(1) %p, i32 %n) {
entry:
  %m = mul i32 %n, %n
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %c = icmp eq i32 %i, 77
  br i1 %c, label %then, label %join
then:
  store i32 %m, ptr addrspace(1) %p
  br label %join
join:
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

!0 = !{!"function_entry_count", i64 1}
!1 = !{!"branch_weights", i32 1, i32 2000}
!2 = !{!"branch_weights", i32 10, i32 1}
