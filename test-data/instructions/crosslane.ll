; Values from other lanes.
; EMITS: v_readlane ds_bpermute ds_swizzle v_mbcnt

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %a)
  call void @out(ptr addrspace(1) %data, i32 0, i32 %first)
  %ninth = call i32 @llvm.amdgcn.readlane.i32(i32 %b, i32 9)
  call void @out(ptr addrspace(1) %data, i32 1, i32 %ninth)
  %written = call i32 @llvm.amdgcn.writelane.i32(i32 %first, i32 5, i32 %b)
  call void @out(ptr addrspace(1) %data, i32 2, i32 %written)
  ; Each lane takes its left neighbour's in a row of 16, and then the quads are reversed.
  %shifted = call i32 @llvm.amdgcn.update.dpp.i32(i32 %b, i32 %a, i32 273, i32 15, i32 15, i1 false)
  call void @out(ptr addrspace(1) %data, i32 3, i32 %shifted)
  %reversed = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %shifted, i32 27, i32 15, i32 15, i1 true)
  call void @out(ptr addrspace(1) %data, i32 4, i32 %reversed)
  %address = and i32 %b, 124
  %pulled = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %a)
  call void @out(ptr addrspace(1) %data, i32 5, i32 %pulled)
  %swizzled = call i32 @llvm.amdgcn.ds.swizzle(i32 %a, i32 1055)
  call void @out(ptr addrspace(1) %data, i32 6, i32 %swizzled)
  %less = icmp ult i32 %a, %b
  %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %less)
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %votes.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store i64 %votes, ptr addrspace(1) %votes.at, align 4
  %low = trunc i64 %votes to i32
  %rank = call i32 @llvm.amdgcn.mbcnt.lo(i32 %low, i32 0)
  call void @out(ptr addrspace(1) %data, i32 7, i32 %rank)
  ret void
}
