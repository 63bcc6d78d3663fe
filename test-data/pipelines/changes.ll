; `sroa` changes only @slot, and `instsimplify` only @twice.

define i32 @slot(i32 %x) {
  %place = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %place
  %y = load i32, ptr addrspace(5) %place
  ret i32 %y
}

define i32 @twice(i32 %x) {
  %once = xor i32 %x, -1
  %y = xor i32 %once, -1
  ret i32 %y
}
