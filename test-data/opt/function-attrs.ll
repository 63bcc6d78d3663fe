; passes: function-attrs

define i32 @reads(ptr addrspace(1) %p) convergent {
  %v = load i32, ptr addrspace(1) %p
  ret i32 %v
}

; It stays convergent, and gets no `nosync`.
define void @waits() convergent {
  call void @llvm.amdgcn.s.barrier()
  ret void
}

; A volatile load is an effect.
define void @polls(ptr addrspace(1) %p) {
  %v = load volatile i32, ptr addrspace(1) %p
  ret void
}

; Linking may bring another body.
define weak void @keep_replaceable() {
  ret void
}
