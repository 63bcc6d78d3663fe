; passes: adce

define i32 @dead_diamond(i32 %x, i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  %a = mul i32 %x, %x
  br label %join
else:
  br label %join
join:
  %v = phi i32 [ %a, %then ], [ 0, %else ]
  ret i32 %x
}

define void @keep_volatile(ptr addrspace(1) %p, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %v = load volatile i32, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define void @keep_barrier_and_atomic(ptr addrspace(1) %p) {
  call void @llvm.amdgcn.s.barrier()
  %old = atomicrmw add ptr addrspace(1) %p, i32 1 monotonic
  ret void
}
