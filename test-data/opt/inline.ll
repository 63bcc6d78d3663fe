; passes: inline

define internal i32 @square(i32 %x) {
  %m = mul i32 %x, %x
  ret i32 %m
}

define i32 @caller(i32 %x) {
  %a = call i32 @square(i32 %x)
  %b = call i32 @square(i32 %a)
  ret i32 %b
}

define i32 @keep_noinline(i32 %x) noinline {
  ret i32 %x
}

define weak i32 @keep_replaceable(i32 %x) {
  ret i32 %x
}

define i32 @keep_calls(i32 %x) {
  %a = call i32 @keep_noinline(i32 %x)
  %b = call i32 @keep_replaceable(i32 %a)
  %c = call i32 @keep_calls(i32 %b)
  ret i32 %c
}

define internal i32 @restricted(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, ptr addrspace(1) %other) {
  store i32 1, ptr addrspace(1) %out
  store i32 2, ptr addrspace(1) %other
  %v = load i32, ptr addrspace(1) %in
  ret i32 %v
}

define i32 @scopes_for_noalias_parameters(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c) {
  %v = call i32 @restricted(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c)
  ret i32 %v
}
