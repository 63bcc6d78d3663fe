; passes: print-callgraph

declare void @elsewhere(ptr)

define void @keep_leaf() {
  ret void
}

define void @keep_caller(ptr %f) {
  call void @keep_leaf()
  call void @keep_leaf()
  call void @elsewhere(ptr @keep_leaf)
  call void %f()
  ret void
}
