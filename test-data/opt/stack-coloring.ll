; passes: stack-coloring

declare void @use(ptr addrspace(5))

define void @one_after_another() {
  %a = alloca [16 x i32], align 4, addrspace(5)
  %b = alloca [32 x i32], align 16, addrspace(5)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %a)
  call void @use(ptr addrspace(5) %a)
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %a)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %b)
  call void @use(ptr addrspace(5) %b)
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %b)
  ret void
}

define void @keep_alive_round_a_loop(i1 %c) {
entry:
  %a = alloca [16 x i32], addrspace(5)
  %b = alloca [16 x i32], addrspace(5)
  br label %loop
loop:
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %a)
  call void @use(ptr addrspace(5) %a)
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %a)
  br i1 %c, label %start, label %latch
start:
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %b)
  br label %latch
latch:
  call void @use(ptr addrspace(5) %b)
  br label %loop
}
