; passes: print<memoryssa>,aa-eval<print-all>

define i32 @keep_accesses(ptr addrspace(1) %p, ptr addrspace(3) %q, i1 %c) {
entry:
  %next = getelementptr i8, ptr addrspace(1) %p, i64 2
  store i32 0, ptr addrspace(1) %p
  br i1 %c, label %then, label %join
then:
  store i32 1, ptr addrspace(3) %q
  br label %join
join:
  %v = load i32, ptr addrspace(1) %next
  ret i32 %v
}
