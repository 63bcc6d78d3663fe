; passes: called-value-propagation

declare void @left()
declare void @right()

define void @either(i1 %c) {
  %f = select i1 %c, ptr @left, ptr @right
  call void %f()
  ret void
}

define void @keep_unknown(i1 %c, ptr %other) {
  %f = select i1 %c, ptr @left, ptr %other
  call void %f()
  ret void
}
