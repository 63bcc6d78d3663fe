; passes: chr

define void @biased(i1 %a, i1 %b, ptr addrspace(1) %p) !prof !0 {
entry:
  br i1 %a, label %first, label %test, !prof !1
first:
  store i32 1, ptr addrspace(1) %p
  br label %test
test:
  br i1 %b, label %second, label %join, !prof !1
second:
  store i32 2, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define void @keep_barrier(i1 %a, i1 %b, ptr addrspace(1) %p) !prof !0 {
entry:
  br i1 %a, label %first, label %test, !prof !1
first:
  store i32 1, ptr addrspace(1) %p
  br label %test
test:
  call void @llvm.amdgcn.s.barrier()
  br i1 %b, label %second, label %join, !prof !1
second:
  store i32 2, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 1000, i32 0}
