; passes: resolve-aliases

@other_name = internal alias void (), ptr @keep_target

define void @keep_target() {
  ret void
}

define void @caller() {
  call void @other_name()
  ret void
}
