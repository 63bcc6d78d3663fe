; passes: expand-variadics,function(amdgpu-expand)

define i32 @first(i32 %n, ...) {
  %list = alloca ptr, addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  %x = va_arg ptr addrspace(5) %list, i32
  ret i32 %x
}

define i32 @caller(<3 x float> %v) {
  %x = call i32 (i32, ...) @first(i32 0, i8 1, double 2.0, <3 x float> %v, i16 3)
  ret i32 %x
}

define i32 @keep_fixed(i32 %n) {
  ret i32 %n
}
