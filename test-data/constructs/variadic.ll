; Variable arguments of each size, through a copied list, a `byval` struct and a function pointer.
; expect: 0x10e7 0x10e8 0x10e9 0x10ea

@callee = addrspace(1) global ptr @sum

define i32 @sum(i32 %first, ...) {
  %list = alloca ptr, addrspace(5)
  %copy = alloca ptr, addrspace(5)
  call void @llvm.va_start(ptr addrspace(5) %list)
  %byte = va_arg ptr addrspace(5) %list, i8
  call void @llvm.va_copy(ptr addrspace(5) %copy, ptr addrspace(5) %list)
  %double = va_arg ptr addrspace(5) %copy, double
  %vector = va_arg ptr addrspace(5) %copy, <3 x i32>
  %struct = va_arg ptr addrspace(5) %copy, [3 x i16]
  %last = va_arg ptr addrspace(5) %copy, i32
  call void @llvm.va_end(ptr addrspace(5) %copy)
  %a = zext i8 %byte to i32
  %b = fptoui double %double to i32
  %c = extractelement <3 x i32> %vector, i32 2
  %short = extractvalue [3 x i16] %struct, 2
  %d = zext i16 %short to i32
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %ends = add i32 %first, %last
  %abcd = add i32 %ab, %cd
  %all = add i32 %abcd, %ends
  ret i32 %all
}

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %io, i32 %t
  %struct = alloca [3 x i16], addrspace(5)
  store [3 x i16] [i16 9, i16 9, i16 4000], ptr addrspace(5) %struct
  %f = load volatile ptr, ptr addrspace(1) @callee
  %r = call i32 (i32, ...) %f(i32 6, i8 1, double 20.0, <3 x i32> <i32 9, i32 9, i32 300>, ptr addrspace(5) byval([3 x i16]) %struct, i32 %t)
  %p0 = getelementptr i32, ptr addrspace(1) %own, i32 0
  store i32 %r, ptr addrspace(1) %p0, align 4
  ret void
}
