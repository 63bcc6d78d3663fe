; A function with a loop that no pass can remove or copy, so that every pass of a pipeline runs on it once.

target triple = "amdgcn-amd-amdhsa"

define void @spin(ptr addrspace(1) %flag) {
entry:
  br label %wait
wait:
  %seen = load volatile i32, ptr addrspace(1) %flag
  %again = icmp eq i32 %seen, 0
  br i1 %again, label %wait, label %done, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
