; passes: sccp

define i32 @only_one_way(i32 %x) {
entry:
  %c = icmp ult i32 1, 2
  br i1 %c, label %then, label %else
then:
  br label %join
else:
  br label %join
join:
  %v = phi i32 [ 4, %then ], [ %x, %else ]
  %r = mul i32 %v, %v
  ret i32 %r
}

@table = addrspace(4) constant i32 7

define i32 @keep_volatile() {
  %v = load volatile i32, ptr addrspace(4) @table
  ret i32 %v
}

; The result depends on which lanes are active.
define i32 @keep_ballot() {
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 true)
  ret i32 %b
}
