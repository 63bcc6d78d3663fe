; passes: mldst-motion

define void @both_arms(ptr addrspace(1) %p, i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  store i32 1, ptr addrspace(1) %p
  br label %join
else:
  store i32 2, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define void @keep_volatile(ptr addrspace(1) %p, i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  store volatile i32 1, ptr addrspace(1) %p
  br label %join
else:
  store volatile i32 2, ptr addrspace(1) %p
  br label %join
join:
  ret void
}

define void @keep_before_a_fence(ptr addrspace(1) %p, i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  store i32 1, ptr addrspace(1) %p
  fence release
  br label %join
else:
  store i32 2, ptr addrspace(1) %p
  br label %join
join:
  ret void
}
