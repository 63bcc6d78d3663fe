; RDNA's permutes of lanes.
; EMITS: v_permlane16 v_permlanex16
; GPUS: gfx1010 gfx1030 gfx1100 gfx1100+wave64 gfx1151 gfx1201

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %within = call i32 @llvm.amdgcn.permlane16.i32(i32 %b, i32 %a, i32 19088743, i32 -1985229329, i1 false, i1 false)
  call void @out(ptr addrspace(1) %data, i32 0, i32 %within)
  %across = call i32 @llvm.amdgcn.permlanex16.i32(i32 %b, i32 %a, i32 1985229328, i32 -19088744, i1 false, i1 false)
  call void @out(ptr addrspace(1) %data, i32 1, i32 %across)
  %eights = call i32 @llvm.amdgcn.mov.dpp8.i32(i32 %a, i32 342391)
  call void @out(ptr addrspace(1) %data, i32 2, i32 %eights)
  ret void
}
