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

declare void @make(ptr addrspace(5) captures(none))
declare void @take(ptr addrspace(5) byval([64 x i8]) align 4)

define void @copy_of_a_copy_in_another_block(i1 %c, ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, ptr addrspace(1) noalias %d) {
entry:
  call void @llvm.memmove.p1.p1.i64(ptr addrspace(1) %b, ptr addrspace(1) %a, i64 64, i1 false)
  br i1 %c, label %then, label %done
then:
  call void @llvm.memcpy.p1.p1.i64(ptr addrspace(1) %d, ptr addrspace(1) %b, i64 64, i1 false)
  br label %done
done:
  ret void
}

define void @copy_of_nothing(ptr addrspace(1) %p) {
  %a = alloca [64 x i8], addrspace(5)
  call void @llvm.memcpy.p1.p5.i64(ptr addrspace(1) %p, ptr addrspace(5) %a, i64 64, i1 false)
  ret void
}

define void @result_built_in_place() {
  %temporary = alloca [64 x i8], align 4, addrspace(5)
  %home = alloca [64 x i8], addrspace(5)
  call void @make(ptr addrspace(5) %temporary)
  call void @llvm.memcpy.p5.p5.i64(ptr addrspace(5) %home, ptr addrspace(5) %temporary, i64 64, i1 false)
  call void @make(ptr addrspace(5) %home)
  ret void
}

define void @keep_temporary_while_the_destination_is_used() {
  %temporary = alloca [64 x i8], addrspace(5)
  %home = alloca [64 x i8], addrspace(5)
  call void @make(ptr addrspace(5) %temporary)
  call void @make(ptr addrspace(5) %home)
  call void @llvm.memcpy.p5.p5.i64(ptr addrspace(5) %home, ptr addrspace(5) %temporary, i64 64, i1 false)
  call void @make(ptr addrspace(5) %home)
  ret void
}

define void @argument_that_is_copied_anyway(ptr addrspace(5) %p) {
  %a = alloca [64 x i8], align 4, addrspace(5)
  call void @llvm.memcpy.p5.p5.i64(ptr addrspace(5) align 4 %a, ptr addrspace(5) align 4 %p, i64 64, i1 false)
  call void @take(ptr addrspace(5) byval([64 x i8]) align 4 %a)
  ret void
}

define void @fill_from_stores(ptr addrspace(1) %p) {
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %p3 = getelementptr i32, ptr addrspace(1) %p, i64 3
  store i32 -1, ptr addrspace(1) %p2
  store i32 -1, ptr addrspace(1) %p
  store i32 -1, ptr addrspace(1) %p1
  store i32 -1, ptr addrspace(1) %p3
  ret void
}

define void @keep_stores_with_a_gap(ptr addrspace(1) %p) {
  %p1 = getelementptr i32, ptr addrspace(1) %p, i64 1
  %p2 = getelementptr i32, ptr addrspace(1) %p, i64 2
  %p4 = getelementptr i32, ptr addrspace(1) %p, i64 4
  store i32 0, ptr addrspace(1) %p
  store i32 0, ptr addrspace(1) %p1
  store i32 0, ptr addrspace(1) %p2
  store i32 0, ptr addrspace(1) %p4
  ret void
}
