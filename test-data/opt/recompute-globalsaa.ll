; passes: recompute-globalsaa,function(gvn)

@hidden = internal addrspace(1) global i32 0
@lent = internal addrspace(1) global i32 0

define i32 @no_pointer_reaches_it(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) @hidden
  store i32 2, ptr addrspace(1) %p
  %v = load i32, ptr addrspace(1) @hidden
  ret i32 %v
}

define ptr addrspace(1) @keep_address() {
  ret ptr addrspace(1) @lent
}

define i32 @keep_lent(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) @lent
  store i32 2, ptr addrspace(1) %p
  %v = load i32, ptr addrspace(1) @lent
  ret i32 %v
}
