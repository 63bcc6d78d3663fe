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
