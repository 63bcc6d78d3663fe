; Each side of a divergent branch runs under its own lanes.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %negative = icmp slt i32 %x, 0
  %other = getelementptr inbounds i8, ptr addrspace(1) %place, i32 1024
  br i1 %negative, label %then, label %else
then:
  %loaded = load i32, ptr addrspace(1) %other
  br label %join
else:
  store i32 %id, ptr addrspace(1) %other
  br label %join
join:
  %result = phi i32 [ %loaded, %then ], [ 5, %else ]
  store i32 %result, ptr addrspace(1) %place
  ret void
}
