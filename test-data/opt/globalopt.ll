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
