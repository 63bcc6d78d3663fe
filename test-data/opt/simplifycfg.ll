; passes: simplifycfg

define i32 @diamond(i32 %x, i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  %a = add i32 %x, 1
  br label %join
else:
  %b = shl i32 %x, 1
  br label %join
join:
  %v = phi i32 [ %a, %then ], [ %b, %else ]
  ret i32 %v
}

; %b may be poison where %a is false, so the conditions are joined by a select.
define void @nested(i1 %a, i1 %b, ptr addrspace(1) %p) {
entry:
  br i1 %a, label %test, label %join
test:
  br i1 %b, label %then, label %join
then:
  store i32 0, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

; The divisor may be zero.
define i32 @keep_division(i32 %x, i32 %y, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %q = udiv i32 %x, %y
  br label %join
join:
  %v = phi i32 [ %q, %then ], [ 0, %entry ]
  ret i32 %v
}

define i32 @keep_ballot(i1 %v, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
  br label %join
join:
  %r = phi i32 [ %b, %then ], [ 0, %entry ]
  ret i32 %r
}

define i32 @keep_volatile(ptr addrspace(1) dereferenceable(4) align 4 %p, i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %v = load volatile i32, ptr addrspace(1) %p
  br label %join
join:
  %r = phi i32 [ %v, %then ], [ 0, %entry ]
  ret i32 %r
}
