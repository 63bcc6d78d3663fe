; passes: instcombine

define i32 @strength(i32 %x) {
  %a = mul i32 %x, 8
  %b = udiv i32 %a, 4
  %c = urem i32 %b, 16
  ret i32 %c
}

define i32 @minimum(i32 %x, i32 %y) {
  %c = icmp slt i32 %x, %y
  %m = select i1 %c, i32 %x, i32 %y
  ret i32 %m
}

define i1 @range_of_the_id() "amdgpu-flat-work-group-size"="1,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %c = icmp ult i32 %id, 64
  ret i1 %c
}

; As an `and`, poison in %b would get through.
define i1 @keep_select(i1 %a, i1 %b) {
  %s = select i1 %a, i1 %b, i1 false
  ret i1 %s
}

; Nothing uses the results, but the accesses have effects.
define void @keep_accesses(ptr addrspace(1) %p) {
  %v = load volatile i32, ptr addrspace(1) %p
  %a = load atomic i32, ptr addrspace(1) %p acquire, align 4
  ret void
}

; The product may wrap.
define i32 @keep_quotient(i32 %x) {
  %a = mul i32 %x, 3
  %b = sdiv i32 %a, 3
  ret i32 %b
}

; In the branch, fewer lanes would vote.
define void @keep_ballot(i1 %c, i1 %v, ptr addrspace(1) %p) {
entry:
  %b = call i32 @llvm.amdgcn.ballot.i32(i1 %v)
  br i1 %c, label %then, label %join
then:
  store i32 %b, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define <2 x half> @halves_cross_an_edge_together(i1 %c, <2 x half> %v) {
entry:
  %low = extractelement <2 x half> %v, i64 0
  %high = extractelement <2 x half> %v, i64 1
  br i1 %c, label %other, label %join
other:
  br label %join
join:
  %a = phi half [ %low, %entry ], [ 1.0, %other ]
  %b = phi half [ %high, %entry ], [ 2.0, %other ]
  %first = insertelement <2 x half> poison, half %a, i64 0
  %both = insertelement <2 x half> %first, half %b, i64 1
  ret <2 x half> %both
}

define <2 x i16> @lanes_cast_one_by_one(<4 x bfloat> %v) {
  %a = extractelement <4 x bfloat> %v, i64 2
  %b = extractelement <4 x bfloat> %v, i64 3
  %x = bitcast bfloat %a to i16
  %y = bitcast bfloat %b to i16
  %first = insertelement <2 x i16> poison, i16 %x, i64 0
  %both = insertelement <2 x i16> %first, i16 %y, i64 1
  ret <2 x i16> %both
}
