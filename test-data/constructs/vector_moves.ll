; The intrinsics that rearrange vectors.
; expect: 64 68 65 69 65 67 66 67
; expect: 65 66 67 68 67 68 69 70
; expect: 64 65 65 67 0 1 2 3
; expect: 7

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %pa = getelementptr i32, ptr addrspace(1) %io, i32 64
  %pb = getelementptr i32, ptr addrspace(1) %io, i32 68
  %a = load <4 x i32>, ptr addrspace(1) %pa
  %b = load <4 x i32>, ptr addrspace(1) %pb
  %both = call <8 x i32> @llvm.vector.interleave2(<4 x i32> %a, <4 x i32> %b)
  %low = call <4 x i32> @llvm.vector.extract(<8 x i32> %both, i64 0)
  %p0 = getelementptr i32, ptr addrspace(1) %io, i32 0
  store <4 x i32> %low, ptr addrspace(1) %p0, align 4
  %halves = call {<2 x i32>, <2 x i32>} @llvm.vector.deinterleave2(<4 x i32> %a)
  %odd = extractvalue {<2 x i32>, <2 x i32>} %halves, 1
  %p4 = getelementptr i32, ptr addrspace(1) %io, i32 4
  store <2 x i32> %odd, ptr addrspace(1) %p4, align 4
  %high = call <2 x i32> @llvm.vector.extract(<4 x i32> %a, i64 2)
  %p6 = getelementptr i32, ptr addrspace(1) %io, i32 6
  store <2 x i32> %high, ptr addrspace(1) %p6, align 4
  %left = call <4 x i32> @llvm.vector.splice.left(<4 x i32> %a, <4 x i32> %b, i32 1)
  %p8 = getelementptr i32, ptr addrspace(1) %io, i32 8
  store <4 x i32> %left, ptr addrspace(1) %p8, align 4
  %right = call <4 x i32> @llvm.vector.splice.right(<4 x i32> %a, <4 x i32> %b, i32 1)
  %p12 = getelementptr i32, ptr addrspace(1) %io, i32 12
  store <4 x i32> %right, ptr addrspace(1) %p12, align 4
  %inserted = call <4 x i32> @llvm.vector.insert(<4 x i32> %a, <2 x i32> %odd, i64 2)
  %p16 = getelementptr i32, ptr addrspace(1) %io, i32 16
  store <4 x i32> %inserted, ptr addrspace(1) %p16, align 4
  %steps = call <4 x i32> @llvm.stepvector()
  %p20 = getelementptr i32, ptr addrspace(1) %io, i32 20
  store <4 x i32> %steps, ptr addrspace(1) %p20, align 4
  %base = load i32, ptr addrspace(1) %pa
  %mask = call <8 x i1> @llvm.get.active.lane.mask(i32 %base, i32 67)
  %p24 = getelementptr i32, ptr addrspace(1) %io, i32 24
  store <8 x i1> %mask, ptr addrspace(1) %p24, align 4
  ret void
}
