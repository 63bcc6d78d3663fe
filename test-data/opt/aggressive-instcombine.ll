; passes: aggressive-instcombine

define i32 @narrows(i32 %x, i32 %y) {
  %a = zext i32 %x to i64
  %b = zext i32 %y to i64
  %m = mul nuw i64 %a, %b
  %s = add i64 %m, %a
  %t = trunc i64 %s to i32
  ret i32 %t
}

; The shift brings high bits down.
define i32 @keep_high_half(i32 %x, i32 %y) {
  %a = zext i32 %x to i64
  %b = zext i32 %y to i64
  %m = mul i64 %a, %b
  %s = lshr i64 %m, 8
  %t = trunc i64 %s to i32
  ret i32 %t
}
