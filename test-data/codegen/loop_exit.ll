; Lanes leave at different times, so the uniform counter and the flag differ between them afterwards.

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %flag = phi i1 [ false, %entry ], [ %flipped, %loop ]
  %bits = phi i32 [ %x, %entry ], [ %rest, %loop ]
  %rest = lshr i32 %bits, 1
  %next = add i32 %i, 3
  %flipped = xor i1 %flag, true
  %low = and i32 %bits, 3
  %done = icmp eq i32 %low, 0
  br i1 %done, label %exit, label %loop
exit:
  %result = select i1 %flipped, i32 %next, i32 %rest
  store i32 %result, ptr addrspace(1) %place
  ret void
}
