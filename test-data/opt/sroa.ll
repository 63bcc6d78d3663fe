; passes: sroa

define i32 @fields(i32 %x, i32 %y) {
  %s = alloca { i32, i32 }, addrspace(5)
  %b = getelementptr i8, ptr addrspace(5) %s, i32 4
  store i32 %x, ptr addrspace(5) %s
  store i32 %y, ptr addrspace(5) %b
  %u = load i32, ptr addrspace(5) %s
  %v = load i32, ptr addrspace(5) %b
  %r = sub i32 %u, %v
  ret i32 %r
}

define i8 @byte_of_a_word(i32 %x) {
  %s = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %s
  %b = getelementptr i8, ptr addrspace(5) %s, i32 2
  %v = load i8, ptr addrspace(5) %b
  ret i8 %v
}

define i32 @keep_volatile(i32 %x) {
  %s = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %s
  %v = load volatile i32, ptr addrspace(5) %s
  ret i32 %v
}

define i32 @keep_escaping(i32 %x, ptr addrspace(1) %out) {
  %s = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %s
  store ptr addrspace(5) %s, ptr addrspace(1) %out
  %v = load i32, ptr addrspace(5) %s
  ret i32 %v
}
