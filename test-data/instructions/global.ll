; Loads and stores of each width in global memory.
; EMITS: global_load global_store

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %offset = and i32 %a, 4080
  %place = getelementptr inbounds i8, ptr addrspace(1) %data, i32 %offset
  %byte = load i8, ptr addrspace(1) %place
  %signed = sext i8 %byte to i32
  call void @out(ptr addrspace(1) %data, i32 0, i32 %signed)
  %second = getelementptr inbounds i8, ptr addrspace(1) %place, i32 2
  %short = load i16, ptr addrspace(1) %second
  %unsigned = zext i16 %short to i32
  call void @out(ptr addrspace(1) %data, i32 1, i32 %unsigned)
  %two = load <2 x i32>, ptr addrspace(1) %place, align 8
  %wide = call ptr addrspace(1) @wide(ptr addrspace(1) %data)
  %two.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 0
  store <2 x i32> %two, ptr addrspace(1) %two.at, align 4
  %three = load <3 x i32>, ptr addrspace(1) %place, align 16
  %three.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 8
  store <3 x i32> %three, ptr addrspace(1) %three.at, align 4
  %four = load volatile <4 x i32>, ptr addrspace(1) %place, align 16
  %four.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 20
  store <4 x i32> %four, ptr addrspace(1) %four.at, align 4
  %narrow = add i8 %byte, 1
  %narrow.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 36
  store i8 %narrow, ptr addrspace(1) %narrow.at, align 4
  %middle = add i16 %short, 1
  %middle.at = getelementptr inbounds i8, ptr addrspace(1) %wide, i32 40
  store i16 %middle, ptr addrspace(1) %middle.at, align 4
  ret void
}
