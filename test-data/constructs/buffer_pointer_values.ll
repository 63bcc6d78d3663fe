; Buffer pointers of two resources are selected by lane, stored, passed and used for every kind of access.
; not interpreted: it keeps a buffer pointer in memory.
; expect: 17 33 19 35 16 17 6 7
; expect: 14 9 10 11 0x40800000 13 0x40e 77

define internal i32 @second(ptr addrspace(5) %slot) noinline {
  %p = load ptr addrspace(7), ptr addrspace(5) %slot
  %q = getelementptr {i32, i32}, ptr addrspace(7) %p, i32 0, i32 1
  %x = load i32, ptr addrspace(7) %q
  ret i32 %x
}

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %io, i32 %t
  %slot = alloca ptr addrspace(7), addrspace(5)
  %base.a = getelementptr i32, ptr addrspace(1) %io, i32 16
  %base.b = getelementptr i32, ptr addrspace(1) %io, i32 32
  %a = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %base.a, i16 0, i64 64, i32 u0x31027000)
  %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %base.b, i16 0, i64 64, i32 u0x31027000)
  %b = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)
  %odd = trunc i32 %t to i1
  %either = select i1 %odd, ptr addrspace(7) %b, ptr addrspace(7) %a
  %pair = and i32 %t, 2
  %p = getelementptr i32, ptr addrspace(7) %either, i32 %pair
  store ptr addrspace(7) %p, ptr addrspace(5) %slot
  %x = call i32 @second(ptr addrspace(5) %slot)
  %p0 = getelementptr i32, ptr addrspace(1) %own, i32 0
  store i32 %x, ptr addrspace(1) %p0, align 4
  %out = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %io, i16 0, i64 64, i32 u0x31027000)
  %copy = getelementptr i32, ptr addrspace(7) %out, i32 4
  %struct = load {i16, [1 x i32]}, ptr addrspace(7) %a
  store {i16, [1 x i32]} %struct, ptr addrspace(7) %copy
  %counter = getelementptr i32, ptr addrspace(7) %out, i32 8
  %old = atomicrmw add ptr addrspace(7) %counter, i32 %t syncscope("agent") seq_cst
  %float = getelementptr i32, ptr addrspace(7) %out, i32 12
  %old.float = atomicrmw fadd ptr addrspace(7) %float, float 1.0 monotonic
  %byte = getelementptr i8, ptr addrspace(7) %out, i32 57
  %old.byte = atomicrmw add ptr addrspace(7) %byte, i8 1 monotonic
  %last = getelementptr i32, ptr addrspace(7) %out, i32 15
  %swap = cmpxchg ptr addrspace(7) %last, i32 15, i32 77 acquire acquire
  %beyond = getelementptr i32, ptr addrspace(7) %out, i32 100000
  store i32 1, ptr addrspace(7) %beyond
  ret void
}
