; An array that is indexed by a variable and is too large for registers.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %array = alloca [300 x i32], addrspace(5)
  %index = and i32 %x, 255
  %slot = getelementptr i32, ptr addrspace(5) %array, i32 %index
  store volatile i32 %id, ptr addrspace(5) %slot
  %result = load volatile i32, ptr addrspace(5) %slot
  store i32 %result, ptr addrspace(1) %place
  ret void
}
