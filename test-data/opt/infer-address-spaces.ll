; passes: infer-address-spaces

define i32 @lds(ptr addrspace(3) %p, i64 %i) {
  %flat = addrspacecast ptr addrspace(3) %p to ptr
  %at = getelementptr i32, ptr %flat, i64 %i
  %v = load i32, ptr %at
  ret i32 %v
}

define i32 @keep_either_space(ptr addrspace(3) %p, ptr addrspace(1) %q, i1 %c) {
  %a = addrspacecast ptr addrspace(3) %p to ptr
  %b = addrspacecast ptr addrspace(1) %q to ptr
  %at = select i1 %c, ptr %a, ptr %b
  %v = load i32, ptr %at
  ret i32 %v
}
