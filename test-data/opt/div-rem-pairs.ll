; passes: div-rem-pairs

define i32 @pair(i32 %x, i32 %y) {
  %q = udiv i32 %x, %y
  %r = urem i32 %x, %y
  %s = xor i32 %q, %r
  ret i32 %s
}

define i32 @keep_mixed_signs(i32 %x, i32 %y) {
  %q = sdiv i32 %x, %y
  %r = urem i32 %x, %y
  %s = xor i32 %q, %r
  ret i32 %s
}
