; A step of the random sequence with and without its feedback, and two shifted bytes that saturate.
; gpus: gfx950
; expect: 6 0xc3 0x7f80 0xff00

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %at = getelementptr i32, ptr addrspace(1) %io, i32 3
  %three = load volatile i32, ptr addrspace(1) %at
  call void @llvm.amdgcn.s.barrier()
  %high = or i32 %three, -2147483648
  %a = call i32 @llvm.amdgcn.prng.b32(i32 %three)
  %b = call i32 @llvm.amdgcn.prng.b32(i32 %high)
  %c = call i16 @llvm.amdgcn.ashr.pk.i8.i32(i32 %high, i32 4096, i32 %three)
  %d = call i16 @llvm.amdgcn.ashr.pk.u8.i32(i32 %high, i32 4096, i32 %three)
  %c32 = zext i16 %c to i32
  %d32 = zext i16 %d to i32
  %v0 = insertelement <4 x i32> poison, i32 %a, i32 0
  %v1 = insertelement <4 x i32> %v0, i32 %b, i32 1
  %v2 = insertelement <4 x i32> %v1, i32 %c32, i32 2
  %v3 = insertelement <4 x i32> %v2, i32 %d32, i32 3
  store <4 x i32> %v3, ptr addrspace(1) %io, align 4
  ret void
}
