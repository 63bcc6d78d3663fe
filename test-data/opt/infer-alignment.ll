; passes: infer-alignment

define i32 @from_the_parameter(ptr addrspace(1) align 16 %p, i64 %i) {
  %at = getelementptr i64, ptr addrspace(1) %p, i64 %i
  %v = load i32, ptr addrspace(1) %at, align 1
  ret i32 %v
}

define i32 @keep_any_byte(ptr addrspace(1) align 16 %p, i64 %i) {
  %at = getelementptr i8, ptr addrspace(1) %p, i64 %i
  %v = load i32, ptr addrspace(1) %at, align 1
  ret i32 %v
}
