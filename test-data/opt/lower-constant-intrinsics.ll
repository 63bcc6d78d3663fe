; passes: lower-constant-intrinsics

define i1 @not_constant(i32 %x) {
  %c = call i1 @llvm.is.constant.i32(i32 %x)
  ret i1 %c
}

define i32 @rest_of_an_array() {
  %a = alloca [10 x i8], addrspace(5)
  %p = getelementptr i8, ptr addrspace(5) %a, i32 3
  %n = call i32 @llvm.objectsize.i32.p5(ptr addrspace(5) %p, i1 false, i1 true, i1 false)
  ret i32 %n
}

define i32 @keep_other_intrinsics(i32 %x) {
  %c = call i32 @llvm.ctpop.i32(i32 %x)
  ret i32 %c
}
