; passes: tailcallelim

define i32 @gcd(i32 %a, i32 %b) {
entry:
  %c = icmp ne i32 %b, 0
  br i1 %c, label %then, label %else
then:
  %r = urem i32 %a, %b
  %g = call i32 @gcd(i32 %b, i32 %r)
  ret i32 %g
else:
  ret i32 %a
}

; The callee reads the caller's stack.
define void @keep_stack_argument(ptr addrspace(5) %p) {
  %a = alloca i32, addrspace(5)
  %v = load i32, ptr addrspace(5) %p
  store i32 %v, ptr addrspace(5) %a
  call void @keep_stack_argument(ptr addrspace(5) %a)
  ret void
}
