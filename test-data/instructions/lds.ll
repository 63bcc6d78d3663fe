; Loads of each width from LDS, of what other waves stored before a barrier.
; EMITS: ds_ s_barrier

@shared = internal addrspace(3) global [512 x i32] poison, align 16

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr inbounds <4 x i32>, ptr addrspace(1) %data, i32 %id
  %words = load <4 x i32>, ptr addrspace(1) %source
  %own = getelementptr inbounds <4 x i32>, ptr addrspace(3) @shared, i32 %id
  store <4 x i32> %words, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %offset = and i32 %a, 2032
  %place = getelementptr inbounds i8, ptr addrspace(3) @shared, i32 %offset
  %byte = load i8, ptr addrspace(3) %place
  %signed = sext i8 %byte to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %signed)
  %second = getelementptr inbounds i8, ptr addrspace(3) %place, i32 2
  %short = load i16, ptr addrspace(3) %second
  %unsigned = zext i16 %short to i32
  call void @out(ptr addrspace(1) %data, i32 1, i32 %unsigned)
  %two = load <2 x i32>, ptr addrspace(3) %place, align 8
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %two.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store <2 x i32> %two, ptr addrspace(1) %two.at, align 4
  %three = load <3 x i32>, ptr addrspace(3) %place, align 16
  %three.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 8
  store <3 x i32> %three, ptr addrspace(1) %three.at, align 4
  %four = load volatile <4 x i32>, ptr addrspace(3) %place, align 16
  %four.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 20
  store <4 x i32> %four, ptr addrspace(1) %four.at, align 4
  ret void
}
