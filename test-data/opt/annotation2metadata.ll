; passes: annotation2metadata,annotation-remarks

@text = private constant [4 x i8] c"hot\00"
@llvm.global.annotations = appending global [1 x { ptr, ptr }] [{ ptr, ptr } { ptr @annotated, ptr @text }]

define void @annotated() {
  ret void
}

define void @keep_plain() {
  ret void
}
