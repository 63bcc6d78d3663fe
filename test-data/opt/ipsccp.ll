; passes: ipsccp

define internal i32 @triple(i32 %x) {
  %m = mul i32 %x, 3
  ret i32 %m
}

define i32 @caller() {
  %r = call i32 @triple(i32 5)
  ret i32 %r
}

define internal i32 @keep_two_values(i32 %x) {
  ret i32 %x
}

define i32 @keep_calls() {
  %a = call i32 @keep_two_values(i32 1)
  %b = call i32 @keep_two_values(i32 2)
  ret i32 %b
}
