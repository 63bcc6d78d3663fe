; passes: gvn

define i32 @stored_on_both_sides(ptr addrspace(1) %p, i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %else
then:
  store i32 1, ptr addrspace(1) %p
  br label %join
else:
  store i32 %x, ptr addrspace(1) %p
  br label %join
join:
  %v = load i32, ptr addrspace(1) %p
  ret i32 %v
}

define i32 @past_a_neighbour(ptr addrspace(1) %p) {
  %a = load i32, ptr addrspace(1) %p
  %q = getelementptr i8, ptr addrspace(1) %p, i64 4
  store i32 0, ptr addrspace(1) %q
  %b = load i32, ptr addrspace(1) %p
  %r = add i32 %a, %b
  ret i32 %r
}

define i32 @keep_past_an_alias(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %a = load i32, ptr addrspace(1) %p
  store i32 0, ptr addrspace(1) %q
  %b = load i32, ptr addrspace(1) %p
  %r = add i32 %a, %b
  ret i32 %r
}

define i32 @keep_volatile_and_atomic(ptr addrspace(1) %p) {
  store i32 0, ptr addrspace(1) %p
  %a = load volatile i32, ptr addrspace(1) %p
  %b = load atomic i32, ptr addrspace(1) %p monotonic, align 4
  %r = add i32 %a, %b
  ret i32 %r
}

define i32 @keep_past_a_fence(ptr addrspace(1) noalias %p) {
  %a = load i32, ptr addrspace(1) %p
  fence acq_rel
  call void @llvm.amdgcn.s.barrier()
  %b = load i32, ptr addrspace(1) %p
  %r = add i32 %a, %b
  ret i32 %r
}

define void @keep_ballots(i1 %c, i1 %v, ptr addrspace(1) %p) {
entry:
  %a = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
  br i1 %c, label %then, label %join
then:
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
  %r = xor i32 %a, %b
  store i32 %r, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define i32 @load_through_a_phi_of_addresses(i1 %c, ptr addrspace(1) %p, ptr addrspace(1) %q) {
entry:
  br i1 %c, label %left, label %right
left:
  store i32 1, ptr addrspace(1) %p
  br label %join
right:
  br label %join
join:
  %address = phi ptr addrspace(1) [ %p, %left ], [ %q, %right ]
  %v = load i32, ptr addrspace(1) %address
  ret i32 %v
}

define void @load_of_the_iteration_before(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %p = getelementptr i32, ptr addrspace(1) %in, i64 %i
  %q = getelementptr i32, ptr addrspace(1) %in, i64 %next
  %a = load i32, ptr addrspace(1) %p
  %b = load i32, ptr addrspace(1) %q
  %sum = add i32 %a, %b
  %r = getelementptr i32, ptr addrspace(1) %out, i64 %i
  store i32 %sum, ptr addrspace(1) %r
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @keep_load_that_the_iteration_before_may_overwrite(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %p = getelementptr i32, ptr addrspace(1) %in, i64 %i
  %q = getelementptr i32, ptr addrspace(1) %in, i64 %next
  %a = load i32, ptr addrspace(1) %p
  %b = load i32, ptr addrspace(1) %q
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(1) %out
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

@words = private addrspace(4) constant [3 x i32] [i32 1, i32 2, i32 3]

define i32 @load_after_a_copy_of_a_constant(ptr addrspace(1) %p) {
  call void @llvm.memcpy.p1.p4.i64(ptr addrspace(1) %p, ptr addrspace(4) @words, i64 12, i1 false)
  %q = getelementptr i8, ptr addrspace(1) %p, i64 8
  %v = load i32, ptr addrspace(1) %q
  ret i32 %v
}

define i32 @constants_from_cases_and_assumptions(i32 %x, i32 %y) {
entry:
  %is_two = icmp eq i32 %y, 2
  call void @llvm.assume(i1 %is_two)
  switch i32 %x, label %other [ i32 7, label %seven ]
seven:
  %sum = add i32 %x, %y
  ret i32 %sum
other:
  ret i32 %x
}

define float @keep_float_that_equals_zero(float %x) {
entry:
  %is_zero = fcmp oeq float %x, 0.0
  br i1 %is_zero, label %zero, label %other
zero:
  ret float %x
other:
  ret float 1.0
}

declare i32 @peek() memory(read)

define i32 @call_that_only_reads(ptr addrspace(1) %p) {
  %a = call i32 @peek()
  %b = call i32 @peek()
  store i32 %b, ptr addrspace(1) %p
  %c = call i32 @peek()
  ret i32 %c
}
