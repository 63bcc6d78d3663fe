; passes: deadargelim

define internal i32 @callee(i32 %unused, ptr addrspace(1) %p) {
  store i32 0, ptr addrspace(1) %p
  ret i32 1
}

define void @caller(ptr addrspace(1) %p) {
  %r = call i32 @callee(i32 5, ptr addrspace(1) %p)
  ret void
}

; Callers elsewhere pass the argument.
define void @keep_visible(i32 %unused) {
  ret void
}

@pointer = addrspace(1) global ptr @keep_address_taken

define internal void @keep_address_taken(i32 %unused) {
  ret void
}
