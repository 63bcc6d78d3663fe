; A transcendental result is not used until the hazard has passed.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %low = and i32 %x, 7
  %power = shl i32 1, %low
  %float = uitofp i32 %power to float
  %inverse = call float @llvm.amdgcn.rcp.f32(float %float)
  %sum = fadd float %inverse, %float
  %result = bitcast float %sum to i32
  store i32 %result, ptr addrspace(1) %place
  ret void
}
