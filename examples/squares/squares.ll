; Each workgroup of 64 work-items sums the squares of its global ids, through LDS.
target triple = "amdgcn-amd-amdhsa"

@partial = internal addrspace(3) global [64 x i32] poison, align 4

define amdgpu_kernel void @sum_squares(ptr addrspace(1) %sums) "amdgpu-flat-work-group-size"="64,64" {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, 64
  %id = add i32 %first, %item
  %square = mul i32 %id, %id
  %mine = getelementptr i32, ptr addrspace(3) @partial, i32 %item
  store i32 %square, ptr addrspace(3) %mine
  br label %round

round:
  %stride = phi i32 [ 32, %entry ], [ %half, %next ]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %adds = icmp ult i32 %item, %stride
  br i1 %adds, label %add, label %next

add:
  %other = getelementptr i32, ptr addrspace(3) %mine, i32 %stride
  %a = load i32, ptr addrspace(3) %mine
  %b = load i32, ptr addrspace(3) %other
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(3) %mine
  br label %next

next:
  %half = lshr i32 %stride, 1
  %more = icmp ne i32 %half, 0
  br i1 %more, label %round, label %finish

finish:
  %leads = icmp eq i32 %item, 0
  br i1 %leads, label %write, label %exit

write:
  %total = load i32, ptr addrspace(3) @partial
  %out = getelementptr i32, ptr addrspace(1) %sums, i32 %group
  store i32 %total, ptr addrspace(1) %out
  br label %exit

exit:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare void @llvm.amdgcn.s.barrier()
