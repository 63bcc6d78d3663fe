target triple = "amdgcn-amd-amdhsa"

%node = type { i32, %node* }

@table = addrspace(1) global [2 x i32] [i32 1, i32 2]

define void @f(%node* nocapture readonly %list, i32 addrspace(1)* %counter) argmemonly nounwind {
  %slot = alloca i32, align 4
  %bytes = bitcast i32* %slot to i8*
  call void @llvm.lifetime.start.p0i8(i64 4, i8* %bytes)
  %old = call i32 @llvm.amdgcn.atomic.inc.i32.p1i32(i32 addrspace(1)* %counter, i32 7, i32 2, i32 0, i1 false)
  %first = call i32 @llvm.amdgcn.readfirstlane(i32 %old)
  %scaled = call float @llvm.amdgcn.ldexp.f32(float 1.0, i32 %first)
  store i32 %first, i32 addrspace(1)* getelementptr inbounds ([2 x i32], [2 x i32] addrspace(1)* @table, i64 0, i64 1), align 4
  ret void
}

declare void @llvm.lifetime.start.p0i8(i64, i8*)
declare i32 @llvm.amdgcn.atomic.inc.i32.p1i32(i32 addrspace(1)*, i32, i32, i32, i1)
declare i32 @llvm.amdgcn.readfirstlane(i32)
declare float @llvm.amdgcn.ldexp.f32(float, i32)
