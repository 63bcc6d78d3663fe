; Uniform work stays on the scalar unit, and its branch leaves `exec` alone.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %far = getelementptr inbounds i8, ptr addrspace(1) %data, i32 2048
  %n = load i32, ptr addrspace(1) %far
  %scaled = mul i32 %n, 12345
  %odd = trunc i32 %n to i1
  br i1 %odd, label %then, label %join
then:
  %quotient = udiv i32 %scaled, 7
  call void @llvm.amdgcn.wave.barrier()
  br label %join
join:
  %bias = phi i32 [ %quotient, %then ], [ %scaled, %entry ]
  %result = add i32 %x, %bias
  store i32 %result, ptr addrspace(1) %place
  ret void
}
