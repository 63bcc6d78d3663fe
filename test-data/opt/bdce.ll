; passes: bdce

; Without the mask the sum may wrap, so it loses its flags.
define i8 @mask_of_unused_bits(i32 %x) {
  %m = and i32 %x, 65535
  %s = add nuw nsw i32 %m, 1
  %t = trunc i32 %s to i8
  ret i8 %t
}

define i8 @shifted_out(i32 %x, i32 %y) {
  %p = mul i32 %y, %y
  %h = shl i32 %p, 8
  %o = or i32 %x, %h
  %t = trunc i32 %o to i8
  ret i8 %t
}

define i8 @keep_mask(i32 %x) {
  %m = and i32 %x, 1023
  %s = lshr i32 %m, 4
  %t = trunc i32 %s to i8
  ret i8 %t
}
