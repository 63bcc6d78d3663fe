; passes: globalopt

@unwritten = internal addrspace(1) global i32 7
@unread = internal addrspace(1) global i32 0
@host_writes = internal addrspace(1) externally_initialized global i32 7
@watched = internal addrspace(1) global i32 0

define i32 @folds() {
  store i32 1, ptr addrspace(1) @unread
  %v = load i32, ptr addrspace(1) @unwritten
  ret i32 %v
}

define i32 @keep_shared_with_the_host() {
  store volatile i32 1, ptr addrspace(1) @watched
  %v = load i32, ptr addrspace(1) @host_writes
  ret i32 %v
}

@array = internal addrspace(1) global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@same = internal addrspace(1) global i32 5
@once = internal addrspace(1) global i32 undef
@reset = internal addrspace(1) global i32 5
@indexed = internal addrspace(1) global [2 x i32] [i32 1, i32 2]

define i32 @parts_of_an_array(i32 %n) {
  store i32 %n, ptr addrspace(1) @array
  store i32 %n, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @array, i64 4)
  %written = load i32, ptr addrspace(1) @array
  %unwritten = load i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @array, i64 8)
  %r = add i32 %written, %unwritten
  ret i32 %r
}

define i32 @stores_of_the_only_value() {
  %a = load i32, ptr addrspace(1) @same
  %b = load i32, ptr addrspace(1) @once
  store i32 5, ptr addrspace(1) @same
  store i32 6, ptr addrspace(1) @once
  %r = add i32 %a, %b
  ret i32 %r
}

define i32 @keep_store_that_restores(i32 %n) {
  %v = load i32, ptr addrspace(1) @reset
  store i32 %n, ptr addrspace(1) @reset
  store i32 5, ptr addrspace(1) @reset
  ret i32 %v
}

define i32 @keep_store_at_any_index(i32 %n) {
  %p = getelementptr i32, ptr addrspace(1) @indexed, i32 %n
  store i32 1, ptr addrspace(1) %p
  %v = load i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @indexed, i64 4)
  ret i32 %v
}
