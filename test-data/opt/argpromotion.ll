; passes: argpromotion

define internal i32 @callee(ptr addrspace(5) %p) {
  %v = load i32, ptr addrspace(5) %p
  ret i32 %v
}

define internal i32 @keep_volatile(ptr addrspace(5) %p) {
  %v = load volatile i32, ptr addrspace(5) %p
  ret i32 %v
}

define internal i32 @keep_after_a_barrier(ptr addrspace(3) %p) convergent {
  call void @llvm.amdgcn.s.barrier()
  %v = load i32, ptr addrspace(3) %p
  ret i32 %v
}

define i32 @caller(ptr addrspace(5) %p, ptr addrspace(3) %q) convergent {
  %a = call i32 @callee(ptr addrspace(5) %p)
  %b = call i32 @keep_volatile(ptr addrspace(5) %p)
  %c = call i32 @keep_after_a_barrier(ptr addrspace(3) %q)
  ret i32 %a
}
