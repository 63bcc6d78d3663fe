; released.o is this module as the first release compiled it, with `--mcpu gfx1100 --emit obj`.
define i32 @sum(<2 x i8> %x) noinline {
  %sum = call i8 @llvm.vector.reduce.add(<2 x i8> %x)
  %wide = zext i8 %sum to i32
  ret i32 %wide
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %byte = trunc i32 %id to i8
  %pair = insertelement <2 x i8> <i8 3, i8 3>, i8 %byte, i32 1
  %result = call i32 @sum(<2 x i8> %pair)
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %place
  ret void
}
