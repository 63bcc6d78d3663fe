; Transfers of atomic elements and of a pattern, with lengths that are not constant.
; expect: 64 65 66 67 68 5 0x1010101 257
; expect: 7 9 7 9 12

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %from = getelementptr i32, ptr addrspace(1) %io, i32 64
  %p20 = getelementptr i32, ptr addrspace(1) %io, i32 20
  %twenty = load i32, ptr addrspace(1) %p20
  call void @llvm.memcpy.element.unordered.atomic(ptr addrspace(1) align 4 %io, ptr addrspace(1) align 4 %from, i32 %twenty, i32 4)
  %six = sub i32 %twenty, 14
  %p6 = getelementptr i32, ptr addrspace(1) %io, i32 6
  call void @llvm.memset.element.unordered.atomic(ptr addrspace(1) align 2 %p6, i8 1, i32 %six, i32 2)
  %two = sub i32 %twenty, 18
  %p8 = getelementptr i32, ptr addrspace(1) %io, i32 8
  call void @llvm.experimental.memset.pattern(ptr addrspace(1) %p8, <2 x i32> <i32 7, i32 9>, i32 %two, i1 false)
  ret void
}
