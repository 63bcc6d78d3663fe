; Weak symbols that nothing defines are null, and a load of one is not run ahead of its guard.
; expect: 1 1 5 0 0

@option = extern_weak hidden addrspace(1) global i32
@table = addrspace(1) global ptr @hook
declare extern_weak void @hook()

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
entry:
  %no.option = icmp eq ptr addrspace(1) @option, null
  %no.hook = icmp eq ptr @hook, null
  %a = zext i1 %no.option to i32
  %b = zext i1 %no.hook to i32
  %p0 = getelementptr i32, ptr addrspace(1) %io, i32 0
  store i32 %a, ptr addrspace(1) %p0, align 4
  %p1 = getelementptr i32, ptr addrspace(1) %io, i32 1
  store i32 %b, ptr addrspace(1) %p1, align 4
  %p5 = getelementptr i32, ptr addrspace(1) %io, i32 5
  %count = load i32, ptr addrspace(1) %p5
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %no.option, label %latch, label %read
read:
  %x = load i32, ptr addrspace(1) @option
  br label %latch
latch:
  %step = phi i32 [ 1, %loop ], [ %x, %read ]
  %next = add i32 %i, %step
  %again = icmp ult i32 %next, %count
  br i1 %again, label %loop, label %done
done:
  %p2 = getelementptr i32, ptr addrspace(1) %io, i32 2
  store i32 %next, ptr addrspace(1) %p2, align 4
  %stored = load volatile ptr, ptr addrspace(1) @table
  %p3 = getelementptr i32, ptr addrspace(1) %io, i32 3
  store ptr %stored, ptr addrspace(1) %p3, align 4
  ret void
}
