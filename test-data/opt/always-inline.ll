; passes: always-inline

define i32 @forced(i32 %x) alwaysinline {
  %m = mul i32 %x, %x
  ret i32 %m
}

define i32 @caller(i32 %x) {
  %a = call i32 @forced(i32 %x)
  ret i32 %a
}

define i32 @keep_tiny(i32 %x) {
  ret i32 %x
}

define i32 @keep_call(i32 %x) {
  %a = call i32 @keep_tiny(i32 %x)
  ret i32 %a
}
