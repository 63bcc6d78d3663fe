; passes: separate-const-offset-from-gep

define void @neighbours(ptr addrspace(1) %p, i32 %i) {
  %j = add nsw i32 %i, 1
  %a = getelementptr float, ptr addrspace(1) %p, i32 %i
  %b = getelementptr float, ptr addrspace(1) %p, i32 %j
  store float 0.0, ptr addrspace(1) %a
  store float 1.0, ptr addrspace(1) %b
  ret void
}

define void @keep_flat(ptr %p, i32 %i) {
  %j = add nsw i32 %i, 1
  %b = getelementptr float, ptr %p, i32 %j
  store float 1.0, ptr %b
  ret void
}
