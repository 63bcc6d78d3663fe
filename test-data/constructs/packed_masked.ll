; Masked accesses find elements that share a byte.
; not interpreted: its elements are not whole bytes.
; expect: 0xffffcf8f 0xa0a0a1

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %from = getelementptr i32, ptr addrspace(1) %io, i32 8
  store i32 u0x1234c68a, ptr addrspace(1) %from
  %x = call <8 x i4> @llvm.masked.load(ptr addrspace(1) align 4 %from, <8 x i1> <i1 0, i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0>, <8 x i4> splat (i4 -1))
  %p0 = getelementptr i32, ptr addrspace(1) %io, i32 0
  store <8 x i4> %x, ptr addrspace(1) %p0, align 4
  %to = getelementptr i32, ptr addrspace(1) %io, i32 1
  call void @llvm.masked.store(<8 x i4> splat (i4 -6), ptr addrspace(1) align 4 %to, <8 x i1> <i1 0, i1 1, i1 0, i1 1, i1 0, i1 1, i1 0, i1 0>)
  ret void
}
