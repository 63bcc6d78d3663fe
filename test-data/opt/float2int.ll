; passes: float2int

define i32 @small_sum(i16 %x, i16 %y) {
  %a = sitofp i16 %x to float
  %b = uitofp i16 %y to float
  %s = fadd float %a, %b
  %r = fptosi float %s to i32
  ret i32 %r
}

; The product needs more than 24 bits.
define i32 @keep_rounded_product(i16 %x, i16 %y) {
  %a = sitofp i16 %x to float
  %b = sitofp i16 %y to float
  %s = fmul float %a, %b
  %r = fptosi float %s to i32
  ret i32 %r
}
