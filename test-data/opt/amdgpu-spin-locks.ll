; passes: amdgpu-spin-locks
define void @released_after_the_loop(ptr %lock, ptr %sum) {
entry:
  br label %try
try:
  %old = atomicrmw xchg ptr %lock, i32 1 acquire
  %is_free = icmp eq i32 %old, 0
  br i1 %is_free, label %own, label %try
own:
  store i32 1, ptr %sum
  store atomic i32 0, ptr %lock release, align 4
  call void @llvm.amdgcn.s.barrier()
  ret void
}

define void @keep_barrier_before_the_release(ptr %lock) {
entry:
  br label %try
try:
  %old = atomicrmw xchg ptr %lock, i32 1 acquire
  %is_free = icmp eq i32 %old, 0
  br i1 %is_free, label %own, label %try
own:
  call void @llvm.amdgcn.s.barrier()
  store atomic i32 0, ptr %lock release, align 4
  ret void
}

define void @keep_update_without_a_lock(ptr %p) {
entry:
  br label %try
try:
  %assumed = phi i32 [ 0, %entry ], [ %old, %try ]
  %new = mul i32 %assumed, 3
  %pair = cmpxchg ptr %p, i32 %assumed, i32 %new monotonic monotonic
  %old = extractvalue { i32, i1 } %pair, 0
  %is_done = extractvalue { i32, i1 } %pair, 1
  br i1 %is_done, label %done, label %try
done:
  store i32 0, ptr %p
  ret void
}
