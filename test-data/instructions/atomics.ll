; Atomics in global memory and LDS. Those on shared places give the same result in any order.
; EMITS: global_atomic ds_

@shared = internal addrspace(3) global [512 x i32] poison, align 16

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %x = call float @real(ptr addrspace(1) %data, i32 2)
  %own = call ptr addrspace(1) @at(ptr addrspace(1) %data, i32 8)
  %before = atomicrmw xchg ptr addrspace(1) %own, i32 %a syncscope("agent") monotonic
  call void @out(ptr addrspace(1) %data, i32 0, i32 %before)
  %pair = cmpxchg ptr addrspace(1) %own, i32 %a, i32 %b syncscope("agent") acq_rel acquire
  %seen = extractvalue { i32, i1 } %pair, 0
  call void @out(ptr addrspace(1) %data, i32 1, i32 %seen)
  %looped = atomicrmw nand ptr addrspace(1) %own, i32 %a syncscope("agent") monotonic
  call void @out(ptr addrspace(1) %data, i32 2, i32 %looped)
  %total = getelementptr inbounds [128 x i32], ptr addrspace(1) %data, i32 30
  %added = atomicrmw add ptr addrspace(1) %total, i32 %a syncscope("agent") monotonic
  %long = getelementptr inbounds i8, ptr addrspace(1) %total, i32 8
  %b64 = zext i32 %b to i64
  %most = atomicrmw umax ptr addrspace(1) %long, i64 %b64 syncscope("agent") monotonic
  %real = getelementptr inbounds i8, ptr addrspace(1) %total, i32 16
  %summed = atomicrmw fadd ptr addrspace(1) %real, float %x syncscope("agent") monotonic
  %slot = getelementptr inbounds i32, ptr addrspace(3) @shared, i32 %id
  store i32 0, ptr addrspace(3) %slot
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %bin = and i32 %b, 7
  %count = getelementptr inbounds i32, ptr addrspace(3) @shared, i32 %bin
  %counted = atomicrmw add ptr addrspace(3) %count, i32 1 syncscope("workgroup") monotonic
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %histogram = load i32, ptr addrspace(3) %slot
  call void @out(ptr addrspace(1) %data, i32 3, i32 %histogram)
  ret void
}
