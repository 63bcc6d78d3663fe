; passes: amdgpu-promote-alloca

define float @indexed(i32 %i, float %x) {
  %a = alloca [2 x float], addrspace(5)
  store <2 x float> zeroinitializer, ptr addrspace(5) %a, align 4
  %to = getelementptr float, ptr addrspace(5) %a, i32 %i
  store float %x, ptr addrspace(5) %to
  %v = load float, ptr addrspace(5) %a
  ret float %v
}

define i32 @keep_large(i32 %i) {
  %a = alloca [500 x i32], addrspace(5)
  %to = getelementptr i32, ptr addrspace(5) %a, i32 %i
  store i32 1, ptr addrspace(5) %to
  %v = load i32, ptr addrspace(5) %a
  ret i32 %v
}

define i32 @keep_atomic(i32 %i) {
  %a = alloca [2 x i32], addrspace(5)
  %to = getelementptr i32, ptr addrspace(5) %a, i32 %i
  %v = atomicrmw add ptr addrspace(5) %to, i32 1 monotonic
  ret i32 %v
}

define i8 @byte_of_two_words(i32 %low, i32 %high, i32 %i) {
  %a = alloca [2 x i32], addrspace(5)
  store i32 %low, ptr addrspace(5) %a
  %second = getelementptr i8, ptr addrspace(5) %a, i32 4
  store i32 %high, ptr addrspace(5) %second
  %p = getelementptr i8, ptr addrspace(5) %a, i32 %i
  %v = load i8, ptr addrspace(5) %p
  ret i8 %v
}

define i32 @keep_word_at_any_byte(i64 %bytes, i32 %i) {
  %a = alloca [8 x i8], addrspace(5)
  store i64 %bytes, ptr addrspace(5) %a
  %p = getelementptr i8, ptr addrspace(5) %a, i32 %i
  %v = load i32, ptr addrspace(5) %p, align 1
  ret i32 %v
}
