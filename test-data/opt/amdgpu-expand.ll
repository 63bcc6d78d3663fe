; passes: amdgpu-expand

define void @short_fill(ptr addrspace(1) %p) {
  call void @llvm.memset.p1.i64(ptr addrspace(1) align 4 %p, i8 1, i64 6, i1 false)
  ret void
}

define i32 @nand(ptr addrspace(1) %p, i32 %x) {
  %old = atomicrmw nand ptr addrspace(1) %p, i32 %x acquire
  ret i32 %old
}

define i32 @keep_native_atomic(ptr addrspace(3) %p, i32 %x) {
  %old = atomicrmw add ptr addrspace(3) %p, i32 %x monotonic
  ret i32 %old
}
