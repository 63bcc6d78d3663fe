; Stores to LDS are waited for before the barrier that publishes them.

@shared = addrspace(3) global [128 x i32] poison

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %x, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirror = sub i32 127, %id
  %other = getelementptr i32, ptr addrspace(3) @shared, i32 %mirror
  %result = load i32, ptr addrspace(3) %other
  store i32 %result, ptr addrspace(1) %place
  ret void
}
