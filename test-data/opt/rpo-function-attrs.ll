; passes: rpo-function-attrs

declare void @unknown()

define internal void @callee() {
  call void @unknown()
  ret void
}

define void @keep_visible() {
  call void @unknown()
  ret void
}

define void @keep_caller() norecurse {
  call void @callee()
  call void @keep_visible()
  ret void
}
