; passes: load-store-vectorizer

define void @pair(ptr addrspace(1) %p, i32 %x, i32 %y) {
  %q = getelementptr i8, ptr addrspace(1) %p, i64 4
  store i32 %x, ptr addrspace(1) %p
  store i32 %y, ptr addrspace(1) %q
  ret void
}

define void @keep_volatile(ptr addrspace(1) %p) {
  %q = getelementptr i8, ptr addrspace(1) %p, i64 4
  store volatile i32 0, ptr addrspace(1) %p
  store volatile i32 1, ptr addrspace(1) %q
  ret void
}

define void @keep_atomic(ptr addrspace(1) %p) {
  %q = getelementptr i8, ptr addrspace(1) %p, i64 4
  store atomic i32 0, ptr addrspace(1) %p monotonic, align 4
  store atomic i32 1, ptr addrspace(1) %q monotonic, align 4
  ret void
}

define i32 @keep_around_a_barrier(ptr addrspace(3) %p) {
  %q = getelementptr i8, ptr addrspace(3) %p, i32 4
  %a = load i32, ptr addrspace(3) %p, align 8
  call void @llvm.amdgcn.s.barrier()
  %b = load i32, ptr addrspace(3) %q
  %r = add i32 %a, %b
  ret i32 %r
}
