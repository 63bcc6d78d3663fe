; A store may give memory another type, as C's unions and C++'s placement `new` do. So the last one counts.
; expect: 0x3f800000 1 7 7

define void @in_a_loop(ptr addrspace(1) %int, ptr addrspace(1) %floats, i32 %count) noinline {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store i32 5, ptr addrspace(1) %int, !tbaa !3
  %float = getelementptr float, ptr addrspace(1) %floats, i32 %i
  store float 1.0, ptr addrspace(1) %float, !tbaa !4
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %count
  br i1 %again, label %loop, label %end
end:
  ret void
}

define void @restored(ptr addrspace(1) %int, ptr addrspace(1) %float) noinline {
  %old = load i32, ptr addrspace(1) %int, !tbaa !3
  store float 2.0, ptr addrspace(1) %float, !tbaa !4
  store i32 %old, ptr addrspace(1) %int, !tbaa !3
  ret void
}

define i32 @same_bits(ptr addrspace(1) %first, ptr addrspace(1) %second) noinline {
  store i32 6, ptr addrspace(1) %first, !tbaa !3
  store i32 7, ptr addrspace(1) %second, !tbaa !4
  store i32 7, ptr addrspace(1) %second, !tbaa !3
  %last = load i32, ptr addrspace(1) %first, !tbaa !3
  ret i32 %last
}

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %second = getelementptr i32, ptr addrspace(1) %io, i32 1
  %third = getelementptr i32, ptr addrspace(1) %io, i32 2
  %fourth = getelementptr i32, ptr addrspace(1) %io, i32 3
  %one = load i32, ptr addrspace(1) %second
  call void @in_a_loop(ptr addrspace(1) %io, ptr addrspace(1) %io, i32 %one)
  call void @restored(ptr addrspace(1) %second, ptr addrspace(1) %second)
  %last = call i32 @same_bits(ptr addrspace(1) %third, ptr addrspace(1) %third)
  store i32 %last, ptr addrspace(1) %fourth
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
