; passes: globaldce

@dead_table = internal addrspace(4) constant ptr @dead
@table = internal addrspace(4) constant ptr @keep_through_a_table

define internal void @dead() {
  %f = load ptr, ptr addrspace(4) @dead_table
  ret void
}

define internal void @keep_through_a_table() {
  ret void
}

define amdgpu_kernel void @keep_kernel() {
  %f = load ptr, ptr addrspace(4) @table
  call void %f()
  ret void
}
