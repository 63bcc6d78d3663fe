; passes: slp-vectorizer

define <2 x half> @packs(<2 x half> %a, <2 x half> %b) {
  %a0 = extractelement <2 x half> %a, i32 0
  %a1 = extractelement <2 x half> %a, i32 1
  %b0 = extractelement <2 x half> %b, i32 0
  %b1 = extractelement <2 x half> %b, i32 1
  %s0 = fadd nnan half %a0, %b0
  %s1 = fadd half %a1, %b1
  %low = insertelement <2 x half> poison, half %s0, i32 0
  %r = insertelement <2 x half> %low, half %s1, i32 1
  ret <2 x half> %r
}

define void @keep_volatile(ptr addrspace(1) %p, <2 x half> %a) {
  %a0 = extractelement <2 x half> %a, i32 0
  %a1 = extractelement <2 x half> %a, i32 1
  %q = getelementptr i8, ptr addrspace(1) %p, i64 2
  store volatile half %a0, ptr addrspace(1) %p, align 4
  store volatile half %a1, ptr addrspace(1) %q
  ret void
}
