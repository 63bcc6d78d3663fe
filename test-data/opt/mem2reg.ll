; passes: mem2reg

define i32 @joins(i32 %x, i1 %c) {
entry:
  %s = alloca i32, addrspace(5)
  store i32 0, ptr addrspace(5) %s
  br i1 %c, label %then, label %join
then:
  store i32 %x, ptr addrspace(5) %s
  br label %join
join:
  %v = load i32, ptr addrspace(5) %s
  ret i32 %v
}

define i32 @keep_volatile(i32 %x) {
  %s = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %s
  %v = load volatile i32, ptr addrspace(5) %s
  ret i32 %v
}

define i8 @keep_part(i32 %x) {
  %s = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %s
  %v = load i8, ptr addrspace(5) %s
  ret i8 %v
}
