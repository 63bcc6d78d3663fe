; passes: forceattrs<named:noinline>

define void @named() {
  ret void
}

define void @keep_other() {
  ret void
}
