; passes: amdgpu-lower-control-flow

define amdgpu_kernel void @divergent(ptr addrspace(1) %p) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %c = icmp eq i32 %id, 0
  br i1 %c, label %then, label %join
then:
  store i32 0, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define amdgpu_kernel void @keep_uniform(ptr addrspace(1) %p, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  store i32 0, ptr addrspace(1) %p
  br label %join
join:
  ret void
}
