; passes: elim-avail-extern

define available_externally i32 @elsewhere() {
  ret i32 1
}

define i32 @keep_caller() {
  %r = call i32 @elsewhere()
  ret i32 %r
}
