; A divergent loop around a switch, and a call through a pointer that differs by lane.
; EMITS: s_cbranch s_swappc

define internal i32 @triple(i32 %x) {
  %y = mul i32 %x, 3
  ret i32 %y
}

define internal i32 @mix(i32 %x) {
  %y = xor i32 %x, 1515870810
  ret i32 %y
}

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
entry:
  %a = call i32 @in(ptr addrspace(1) %data, i32 0)
  %b = call i32 @in(ptr addrspace(1) %data, i32 1)
  %turns = and i32 %b, 7
  br label %loop
loop:
  %turn = phi i32 [ 0, %entry ], [ %next, %latch ]
  %value = phi i32 [ %a, %entry ], [ %changed, %latch ]
  %way = and i32 %value, 3
  switch i32 %way, label %latch [ i32 0, label %call i32 2, label %done ]
call:
  %negative = icmp slt i32 %value, 0
  %callee = select i1 %negative, ptr @triple, ptr @mix
  %called = call i32 %callee(i32 %value)
  br label %latch
latch:
  %joined = phi i32 [ %value, %loop ], [ %called, %call ]
  %changed = call i32 @llvm.fshl.i32(i32 %joined, i32 %joined, i32 5)
  %next = add i32 %turn, 1
  %again = icmp ult i32 %turn, %turns
  br i1 %again, label %loop, label %done
done:
  %last = phi i32 [ %turn, %loop ], [ %changed, %latch ]
  call void @out(ptr addrspace(1) %data, i32 0, i32 %last)
  ret void
}
