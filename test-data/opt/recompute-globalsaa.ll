; passes: recompute-globalsaa,function(gvn)

@hidden = internal addrspace(1) global i32 0
@other = internal addrspace(1) global i32 0
@lent = internal addrspace(1) global i32 0
declare void @unknown() nosync

define i32 @no_pointer_reaches_it(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) @hidden
  store i32 2, ptr addrspace(1) %p
  %v = load i32, ptr addrspace(1) @hidden
  ret i32 %v
}

define void @only_reads_it() nosync {
  %v = load i32, ptr addrspace(1) @hidden
  store i32 %v, ptr addrspace(1) @other
  ret void
}

define void @writes_it_through_a_callee() nosync {
  %v = call i32 @no_pointer_reaches_it(ptr addrspace(1) @lent)
  ret void
}

define void @waits() {
  fence acquire
  ret void
}

define amdgpu_kernel void @past_a_reader(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) @hidden
  call void @only_reads_it()
  %v = load i32, ptr addrspace(1) @hidden
  store i32 %v, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @keep_past_a_writer(ptr addrspace(1) %p) {
  store i32 3, ptr addrspace(1) @hidden
  call void @writes_it_through_a_callee()
  %v = load i32, ptr addrspace(1) @hidden
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; Another wave may write it.
define amdgpu_kernel void @keep_past_a_fence(ptr addrspace(1) %p) {
  store i32 3, ptr addrspace(1) @hidden
  call void @waits()
  %v = load i32, ptr addrspace(1) @hidden
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; The callee may call back.
define amdgpu_kernel void @keep_past_unknown_code(ptr addrspace(1) %p) {
  store i32 3, ptr addrspace(1) @hidden
  call void @unknown()
  %v = load i32, ptr addrspace(1) @hidden
  store i32 %v, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @keep_lent(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) @lent
  store i32 2, ptr addrspace(1) %p
  %v = load i32, ptr addrspace(1) @lent
  store i32 %v, ptr addrspace(1) %p
  ret void
}
