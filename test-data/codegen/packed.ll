; Halves are picked by modifiers, and packed again by one instruction.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds <2 x i16>, ptr addrspace(1) %data, i32 %id
  %x = load <2 x i16>, ptr addrspace(1) %place
  %small = and <2 x i16> %x, splat (i16 63)
  %halves = uitofp <2 x i16> %small to <2 x half>
  %swapped = shufflevector <2 x half> %halves, <2 x half> poison, <2 x i32> <i32 1, i32 0>
  %negated = fneg <2 x half> %swapped
  %sum = call <2 x half> @llvm.fma(<2 x half> %halves, <2 x half> splat (half 2.0), <2 x half> %negated)
  %result = bitcast <2 x half> %sum to <2 x i16>
  store <2 x i16> %result, ptr addrspace(1) %place
  ret void
}
