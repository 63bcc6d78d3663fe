; An atomic that the hardware has, and one that becomes a loop.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %total = getelementptr i8, ptr addrspace(1) %data, i32 2048
  %unused = atomicrmw umax ptr addrspace(1) %total, i32 %x syncscope("agent") monotonic
  %own = getelementptr i8, ptr addrspace(1) %place, i32 1024
  %result = atomicrmw nand ptr addrspace(1) %own, i32 %x syncscope("agent") acq_rel
  store i32 %result, ptr addrspace(1) %place
  ret void
}
