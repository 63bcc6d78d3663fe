; passes: print<uniformity>,print<scalar-evolution>,print<demanded-bits>

; The counter is uniform in the loop, but lanes leave with different values.
define amdgpu_kernel void @keep_loop(ptr addrspace(1) %p) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %id
  br i1 %more, label %loop, label %exit
exit:
  %low = trunc i32 %i to i8
  store i8 %low, ptr addrspace(1) %p
  ret void
}
