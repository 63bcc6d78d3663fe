; passes: memcpyopt

define void @copy_of_a_copy(ptr addrspace(1) noalias %from, ptr addrspace(1) noalias %to) {
  %t = alloca [64 x i8], addrspace(5)
  call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) %t, ptr addrspace(1) %from, i64 64, i1 false)
  call void @llvm.memcpy.p1.p5.i64(ptr addrspace(1) %to, ptr addrspace(5) %t, i64 64, i1 false)
  ret void
}

define void @keep_changed_source(ptr addrspace(1) noalias %from, ptr addrspace(1) noalias %to) {
  %t = alloca [64 x i8], addrspace(5)
  call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) %t, ptr addrspace(1) %from, i64 64, i1 false)
  store i32 0, ptr addrspace(1) %from
  call void @llvm.memcpy.p1.p5.i64(ptr addrspace(1) %to, ptr addrspace(5) %t, i64 64, i1 false)
  ret void
}

define void @keep_volatile(ptr addrspace(1) noalias %from, ptr addrspace(1) noalias %to) {
  %t = alloca [64 x i8], addrspace(5)
  call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) %t, ptr addrspace(1) %from, i64 64, i1 true)
  call void @llvm.memcpy.p1.p5.i64(ptr addrspace(1) %to, ptr addrspace(5) %t, i64 64, i1 true)
  ret void
}
