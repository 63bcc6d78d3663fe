; passes: move-auto-init

declare void @use(ptr addrspace(5))

define void @one_branch(i1 %c) {
entry:
  %a = alloca i32, addrspace(5)
  store i32 0, ptr addrspace(5) %a, !annotation !0
  br i1 %c, label %then, label %join
then:
  call void @use(ptr addrspace(5) %a)
  br label %join
join:
  ret void
}

define void @keep_the_programs_own_store(i1 %c) {
entry:
  %a = alloca i32, addrspace(5)
  store i32 0, ptr addrspace(5) %a
  br i1 %c, label %then, label %join
then:
  call void @use(ptr addrspace(5) %a)
  br label %join
join:
  ret void
}

!0 = !{!"auto-init"}
