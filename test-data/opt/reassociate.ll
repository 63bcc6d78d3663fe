; passes: reassociate

define i32 @constants_meet(i32 %x, i32 %y) {
  %a = add nsw i32 %x, 3
  %b = add nsw i32 %a, %y
  %c = add nsw i32 %b, 4
  ret i32 %c
}

; Rounding differs.
define float @keep_floats(float %x, float %y) {
  %a = fadd float %x, 3.0
  %b = fadd float %a, %y
  %c = fadd float %b, 4.0
  ret float %c
}

define i32 @common_factor(i32 %a, i32 %b, i32 %c, i32 %d) {
  %ab = mul i32 %a, %b
  %ca = mul i32 %c, %a
  %part = add i32 %ab, %d
  %r = sub i32 %part, %ca
  ret i32 %r
}

define i32 @repeated_term_and_factor(i32 %x) {
  %two = add i32 %x, %x
  %three = add i32 %two, %x
  %square = mul i32 %three, %three
  %cube = mul i32 %square, %three
  %r = mul i32 %cube, %three
  ret i32 %r
}

define i32 @complement(i32 %x, i32 %y) {
  %not = xor i32 %x, -1
  %part = add i32 %x, %y
  %r = add i32 %part, %not
  ret i32 %r
}

define i32 @sum_at_hand(i32 %a, i32 %b, i32 %c, ptr %p) {
  %ab = add nsw i32 %a, %b
  store i32 %ab, ptr %p
  %ac = add i32 %a, %c
  %r = add i32 %ac, %b
  ret i32 %r
}

define float @float_constants(float %x, float %y) {
  %a = fadd reassoc nsz float %x, 1.0
  %b = fadd reassoc nsz float %a, %y
  %r = fsub reassoc nsz float %b, 4.0
  ret float %r
}

define float @keep_float_that_may_be_infinite(float %x, float %y) {
  %a = fadd reassoc nsz float %x, %y
  %r = fsub reassoc nsz float %a, %x
  ret float %r
}
