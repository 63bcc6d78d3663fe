; passes: amdgpu-lower-ctor-dtor

@llvm.global_ctors = appending addrspace(1) global [2 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 200, ptr @keep_late, ptr null}, {i32, ptr, ptr} {i32 101, ptr @keep_early, ptr null}]
@llvm.global_dtors = appending addrspace(1) global [2 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 101, ptr @keep_early, ptr null}, {i32, ptr, ptr} {i32 200, ptr @keep_late, ptr null}]

define internal void @keep_early() {
  ret void
}

define internal void @keep_late() {
  ret void
}
