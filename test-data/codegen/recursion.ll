; A call saves what it must, and finds it again.

define internal i32 @fold(i32 %x, i32 %depth) {
entry:
  %last = icmp eq i32 %depth, 0
  br i1 %last, label %exit, label %again
again:
  %less = sub i32 %depth, 1
  %half = lshr i32 %x, 1
  %inner = call i32 @fold(i32 %half, i32 %less)
  %outer = sub i32 %x, %inner
  br label %exit
exit:
  %result = phi i32 [ %x, %entry ], [ %outer, %again ]
  ret i32 %result
}

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %x = load i32, ptr addrspace(1) %place
  %depth = and i32 %x, 3
  %folded = call i32 @fold(i32 %x, i32 %depth)
  %result = sub i32 %folded, %x
  store i32 %result, ptr addrspace(1) %place
  ret void
}
