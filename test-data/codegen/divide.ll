; Division by a constant is a multiplication; by a variable, a refined reciprocal.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %tenth = sdiv i32 %x, 10
  %divisor = add i32 %id, 1
  %rest = urem i32 %x, %divisor
  %result = xor i32 %tenth, %rest
  store i32 %result, ptr addrspace(1) %place
  ret void
}
