; Equal operations on both sides of a change of mode, and conversions whose expansions must follow it.
; expect: 1 0x3f800000 2 0x3f800001 0x40000000 0x3f81 0xd3800000 3
; expect: 0xd3800001 0x3f800000 0x3c01 0x3c00 9 1

define amdgpu_kernel void @k(ptr addrspace(1) %io) strictfp {
  %before = call i32 @llvm.get.rounding()
  %saved = call i64 @llvm.get.fpenv()
  %p0 = getelementptr i32, ptr addrspace(1) %io, i32 0
  store i32 %before, ptr addrspace(1) %p0, align 4
  %nearest = call float @llvm.experimental.constrained.fadd(float 1.0, float 0x3E10000000000000, metadata !"round.dynamic", metadata !"fpexcept.ignore")
  call void @llvm.set.rounding(i32 2)
  %up = call float @llvm.experimental.constrained.fadd(float 1.0, float 0x3E10000000000000, metadata !"round.dynamic", metadata !"fpexcept.ignore")
  %after = call i32 @llvm.get.rounding()
  %whole = call float @llvm.experimental.constrained.rint(float %up, metadata !"round.dynamic", metadata !"fpexcept.ignore")
  %bfloat = call bfloat @llvm.experimental.constrained.fptrunc(float %up, metadata !"round.dynamic", metadata !"fpexcept.ignore")
  %long.up = call float @llvm.experimental.constrained.sitofp(i64 -1099511627777, metadata !"round.dynamic", metadata !"fpexcept.ignore")
  call void @llvm.set.rounding(i32 3)
  %last = call i32 @llvm.get.rounding()
  %long.down = call float @llvm.experimental.constrained.sitofp(i64 -1099511627777, metadata !"round.dynamic", metadata !"fpexcept.ignore")
  %whole.down = call float @llvm.experimental.constrained.nearbyint(float 1.75, metadata !"round.dynamic", metadata !"fpexcept.ignore")
  %half.up = call half @llvm.fptrunc.round(float %up, metadata !"round.upward")
  %half.down = call half @llvm.experimental.constrained.fptrunc(float 0x3FF003C000000000, metadata !"round.dynamic", metadata !"fpexcept.ignore")
  call void @llvm.set.rounding(i32 9)
  %mixed = call i32 @llvm.get.rounding()
  call void @llvm.set.fpenv(i64 %saved)
  %restored = call i32 @llvm.get.rounding()
  %p1 = getelementptr i32, ptr addrspace(1) %io, i32 1
  store float %nearest, ptr addrspace(1) %p1, align 4
  %p2 = getelementptr i32, ptr addrspace(1) %io, i32 2
  store i32 %after, ptr addrspace(1) %p2, align 4
  %p3 = getelementptr i32, ptr addrspace(1) %io, i32 3
  store float %up, ptr addrspace(1) %p3, align 4
  %p4 = getelementptr i32, ptr addrspace(1) %io, i32 4
  store float %whole, ptr addrspace(1) %p4, align 4
  %p5 = getelementptr i32, ptr addrspace(1) %io, i32 5
  store bfloat %bfloat, ptr addrspace(1) %p5, align 4
  %p6 = getelementptr i32, ptr addrspace(1) %io, i32 6
  store float %long.up, ptr addrspace(1) %p6, align 4
  %p7 = getelementptr i32, ptr addrspace(1) %io, i32 7
  store i32 %last, ptr addrspace(1) %p7, align 4
  %p8 = getelementptr i32, ptr addrspace(1) %io, i32 8
  store float %long.down, ptr addrspace(1) %p8, align 4
  %p9 = getelementptr i32, ptr addrspace(1) %io, i32 9
  store float %whole.down, ptr addrspace(1) %p9, align 4
  %p10 = getelementptr i32, ptr addrspace(1) %io, i32 10
  store half %half.up, ptr addrspace(1) %p10, align 4
  %p11 = getelementptr i32, ptr addrspace(1) %io, i32 11
  store half %half.down, ptr addrspace(1) %p11, align 4
  %p12 = getelementptr i32, ptr addrspace(1) %io, i32 12
  store i32 %mixed, ptr addrspace(1) %p12, align 4
  %p13 = getelementptr i32, ptr addrspace(1) %io, i32 13
  store i32 %restored, ptr addrspace(1) %p13, align 4
  ret void
}
