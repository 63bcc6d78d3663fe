; Carries, shifts and comparisons across the halves of 64 bits.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i64, ptr addrspace(1) %data, i32 %id
  %x = load i64, ptr addrspace(1) %place
  %wide = zext i32 %id to i64
  %amount = and i64 %wide, 63
  %shifted = ashr i64 %x, %amount
  %product = mul i64 %shifted, 6364136223846793005
  %less = icmp slt i64 %product, %x
  %difference = sub i64 %x, %product
  %result = select i1 %less, i64 %difference, i64 %product
  store i64 %result, ptr addrspace(1) %place
  ret void
}
