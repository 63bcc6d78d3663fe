; passes: rel-lookup-table-converter

@a = private constant i8 1
@table = private constant [1 x ptr] [ptr @a]
@visible = constant [1 x ptr] [ptr @a]

define ptr @looks_up(i64 %i) {
  %at = getelementptr [1 x ptr], ptr @table, i64 0, i64 %i
  %p = load ptr, ptr %at
  ret ptr %p
}

define ptr @keep_visible(i64 %i) {
  %at = getelementptr [1 x ptr], ptr @visible, i64 0, i64 %i
  %p = load ptr, ptr %at
  ret ptr %p
}
