; passes: openmp-opt

declare ptr @__kmpc_alloc_shared(i64)
declare void @__kmpc_free_shared(ptr captures(none), i64)

define void @own() {
  %p = call ptr @__kmpc_alloc_shared(i64 4)
  store i32 0, ptr %p
  call void @__kmpc_free_shared(ptr %p, i64 4)
  ret void
}

define void @keep_lent(ptr %out) {
  %p = call ptr @__kmpc_alloc_shared(i64 4)
  store ptr %p, ptr %out
  call void @__kmpc_free_shared(ptr %p, i64 4)
  ret void
}
