; passes: structurizecfg

define void @shared_side(i1 %a, i1 %b, ptr addrspace(1) %p) {
entry:
  br i1 %a, label %test, label %then
test:
  br i1 %b, label %then, label %join
then:
  call void @llvm.amdgcn.s.barrier()
  br label %join
join:
  ret void
}

define void @keep_straight(ptr addrspace(1) %p) {
  store i32 0, ptr addrspace(1) %p
  ret void
}
