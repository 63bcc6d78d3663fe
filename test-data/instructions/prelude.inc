; What each kernel of this folder starts with. A row has a dword for each of 128 work-items. The first 16 rows of
; %data are random, and results go to the 48 after them.

define internal ptr addrspace(1) @at(ptr addrspace(1) %data, i32 %row) alwaysinline {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds [128 x i32], ptr addrspace(1) %data, i32 %row, i32 %id
  ret ptr addrspace(1) %place
}

define internal i32 @in(ptr addrspace(1) %data, i32 %row) alwaysinline {
  %place = call ptr addrspace(1) @at(ptr addrspace(1) %data, i32 %row)
  %value = load i32, ptr addrspace(1) %place
  ret i32 %value
}

; An odd multiple of 1/4 between -32 and 32: never a NaN or a zero, and exact as a half.
define internal float @real(ptr addrspace(1) %data, i32 %row) alwaysinline {
  %bits = call i32 @in(ptr addrspace(1) %data, i32 %row)
  %small = ashr i32 %bits, 24
  %odd = or i32 %small, 1
  %whole = sitofp i32 %odd to float
  %value = fmul float %whole, 0.25
  ret float %value
}

define internal void @out(ptr addrspace(1) %data, i32 %row, i32 %value) alwaysinline {
  %results = getelementptr inbounds [128 x i32], ptr addrspace(1) %data, i32 16
  %place = call ptr addrspace(1) @at(ptr addrspace(1) %results, i32 %row)
  store i32 %value, ptr addrspace(1) %place
  ret void
}

; A work-item's own 128 bytes in the last 32 rows.
define internal ptr addrspace(1) @wide(ptr addrspace(1) %data) alwaysinline {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %results = getelementptr inbounds [128 x i32], ptr addrspace(1) %data, i32 32
  %place = getelementptr inbounds [32 x i32], ptr addrspace(1) %results, i32 %id
  ret ptr addrspace(1) %place
}
