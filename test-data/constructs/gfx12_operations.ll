; Permutations by a selector in each lane, a dot product of 8-bit floats, a conditional subtraction and a short scalar load.
; gpus: gfx1201
; expect: 13 12 11 10 11 12 13 10
; expect: 0x40e00000 1 64

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %io, i32 %t
  %x = add i32 %t, 10
  %mirror = sub i32 3, %t
  %a = call i32 @llvm.amdgcn.permlane16.var(i32 0, i32 %x, i32 %mirror, i1 false, i1 false)
  %p0 = getelementptr i32, ptr addrspace(1) %own, i32 0
  store i32 %a, ptr addrspace(1) %p0, align 4
  %next = add i32 %t, 1
  %lane = and i32 %next, 3
  %address = shl i32 %lane, 2
  %b = call i32 @llvm.amdgcn.ds.bpermute.fi.b32(i32 %address, i32 %x)
  call void @llvm.amdgcn.s.wait.dscnt(i16 0)
  %p4 = getelementptr i32, ptr addrspace(1) %own, i32 4
  store i32 %b, ptr addrspace(1) %p4, align 4
  ; 1 * 2 + 2 * 2 + 1
  %c = call float @llvm.amdgcn.dot4.f32.fp8.bf8(i32 u0x4038, i32 u0x4040, float 1.0)
  %p8 = getelementptr i32, ptr addrspace(1) %io, i32 8
  store float %c, ptr addrspace(1) %p8, align 4
  %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %io, i16 0, i64 1024, i32 u0x31027000)
  %d = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.cond.sub.u32(i32 4, ptr addrspace(8) %resource, i32 36, i32 0, i32 0)
  %bits = ptrtoint ptr addrspace(8) %resource to i128
  %words = bitcast i128 %bits to <4 x i32>
  %e = call i16 @llvm.amdgcn.s.buffer.load(<4 x i32> %words, i32 256, i32 0)
  %p10 = getelementptr i32, ptr addrspace(1) %io, i32 10
  store i16 %e, ptr addrspace(1) %p10, align 4
  ret void
}
