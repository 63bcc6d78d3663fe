; passes: instsimplify

define i32 @identities(i32 %x, i32 %y) {
  %a = add i32 %x, 0
  %b = xor i32 %y, %y
  %c = or i32 %a, %b
  %d = sub i32 %c, %y
  %e = add i32 %d, %y
  ret i32 %e
}

define i32 @poison_spreads(i32 %x) {
  %a = mul i32 %x, poison
  ret i32 %a
}

; The parameter may be poison.
define i32 @keep_freeze(i32 %x) {
  %f = freeze i32 %x
  ret i32 %f
}

; -0.0 + 0.0 is 0.0.
define float @keep_sum_with_zero(float %x) {
  %s = fadd float %x, 0.0
  ret float %s
}

; The lanes differ.
define i32 @keep_readfirstlane(i32 %x) {
  %r = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
  ret i32 %r
}
