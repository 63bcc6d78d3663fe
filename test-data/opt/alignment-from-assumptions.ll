; passes: alignment-from-assumptions

define i32 @assumed(ptr addrspace(1) %p) {
  call void @llvm.assume(i1 true) [ "align"(ptr addrspace(1) %p, i64 32) ]
  %at = getelementptr i8, ptr addrspace(1) %p, i64 16
  %v = load i32, ptr addrspace(1) %at
  ret i32 %v
}

define i32 @keep_assumed_on_one_path(ptr addrspace(1) %p, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  call void @llvm.assume(i1 true) [ "align"(ptr addrspace(1) %p, i64 32) ]
  br label %join
join:
  %v = load i32, ptr addrspace(1) %p
  ret i32 %v
}
