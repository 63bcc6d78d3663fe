; Loads through a resource of 2,048 bytes, past whose end they give zero, and a store.
; EMITS: buffer_load buffer_store

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %inputs = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 2048, i32 822243328)
  %offset = and i32 %a, 4080
  %one = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %inputs, i32 %offset, i32 0, i32 0)
  call void @out(ptr addrspace(1) %data, i32 0, i32 %one)
  %short = call i16 @llvm.amdgcn.raw.ptr.buffer.load.i16(ptr addrspace(8) %inputs, i32 %offset, i32 0, i32 0)
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %short.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store i16 %short, ptr addrspace(1) %short.at, align 4
  %four = call <4 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v4i32(ptr addrspace(8) %inputs, i32 %offset, i32 0, i32 0)
  %four.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 4
  store <4 x i32> %four, ptr addrspace(1) %four.at, align 4
  %all = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 32768, i32 822243328)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = shl i32 %id, 2
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %one, ptr addrspace(8) %all, i32 %own, i32 12288, i32 0)
  ret void
}
