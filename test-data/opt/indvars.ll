; passes: indvars

define i32 @exit_value_and_range(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %small = icmp ult i32 %i, 20
  store volatile i1 %small, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, 10
  br i1 %more, label %loop, label %exit
exit:
  %last = phi i32 [ %next, %loop ]
  ret i32 %last
}

define void @keep_open_comparison(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %small = icmp ult i32 %i, 9
  store volatile i1 %small, ptr addrspace(1) %p
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, 10
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @bounded_by_the_exit_test(ptr addrspace(1) %p, i32 %n) {
entry:
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %loop, label %exit
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %inside = icmp slt i32 %i, %n
  store volatile i1 %inside, ptr addrspace(1) %p
  %wrapped = srem i32 %i, %n
  store volatile i32 %wrapped, ptr addrspace(1) %p
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @step_cannot_wrap(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i32 %i, %n
  br i1 %more, label %body, label %exit
body:
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, 1
  br label %loop
exit:
  ret void
}

define void @keep_first_iteration_without_a_guard(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %inside = icmp slt i32 %i, %n
  store volatile i1 %inside, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @float_counter(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %x = phi float [ 1.0, %entry ], [ %next, %loop ]
  store volatile float %x, ptr addrspace(1) %p
  %next = fadd float %x, 2.0
  %more = fcmp olt float %next, 100.0
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @keep_float_counter_that_misses_its_bound(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %x = phi float [ 1.0, %entry ], [ %next, %loop ]
  store volatile float %x, ptr addrspace(1) %p
  %next = fadd float %x, 2.0
  %more = fcmp une float %next, 100.0
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define i32 @value_at_one_of_two_exits(ptr addrspace(1) %p) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %found = load volatile i1, ptr addrspace(1) %p
  br i1 %found, label %early, label %latch
latch:
  %next = add i32 %i, 3
  %more = icmp ult i32 %next, 10
  br i1 %more, label %loop, label %exit
early:
  ret i32 %i
exit:
  ret i32 %next
}
