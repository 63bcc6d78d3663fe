; A call with other types than its callee's is undefined only if it is made.
; expect: 0 1

define i32 @callee(ptr byval([4 x i32]) %record) noinline {
  %first = load i32, ptr %record
  ret i32 %first
}

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %first = load i32, ptr addrspace(1) %io
  %never = icmp ne i32 %first, 0
  br i1 %never, label %call, label %end
call:
  %result = call i32 @callee(i32 %first)
  store i32 %result, ptr addrspace(1) %io
  br label %end
end:
  ret void
}
