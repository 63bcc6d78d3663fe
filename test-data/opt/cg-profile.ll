; passes: cg-profile

declare void @callee()

define void @profiled() !prof !0 {
  call void @callee()
  call void @callee()
  ret void
}

define void @keep_unprofiled() {
  call void @callee()
  ret void
}

!0 = !{!"function_entry_count", i64 100}
