; A cycle with two entries.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %odd = trunc i32 %x to i1
  br i1 %odd, label %left, label %right
left:
  %a = phi i32 [ %id, %entry ], [ %b1, %right ]
  %a1 = add i32 %a, 37
  %full = icmp ugt i32 %a1, 300
  br i1 %full, label %exit, label %right
right:
  %b = phi i32 [ 1, %entry ], [ %a1, %left ]
  %b1 = shl i32 %b, 1
  br label %left
exit:
  %result = xor i32 %a1, %x
  store i32 %result, ptr addrspace(1) %place
  ret void
}
