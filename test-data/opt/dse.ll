; passes: dse

define void @overwritten(ptr addrspace(1) %p) {
  store i16 1, ptr addrspace(1) %p
  store i32 2, ptr addrspace(1) %p
  ret void
}

define void @keep_volatile(ptr addrspace(1) %p) {
  store volatile i32 1, ptr addrspace(1) %p
  store i32 2, ptr addrspace(1) %p
  ret void
}

define void @keep_published(ptr addrspace(1) %p, ptr addrspace(1) noalias %flag) {
  store i32 1, ptr addrspace(1) %p
  store atomic i32 1, ptr addrspace(1) %flag release, align 4
  store i32 2, ptr addrspace(1) %p
  ret void
}

define void @keep_before_a_barrier(ptr addrspace(3) %p) {
  store i32 1, ptr addrspace(3) %p
  call void @llvm.amdgcn.s.barrier()
  store i32 2, ptr addrspace(3) %p
  ret void
}

define void @keep_overwritten_on_one_path(ptr addrspace(1) %p, i1 %c) {
entry:
  store i32 1, ptr addrspace(1) %p
  br i1 %c, label %then, label %join
then:
  store i32 2, ptr addrspace(1) %p
  br label %join
join:
  ret void
}
