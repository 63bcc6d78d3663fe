; passes: coro-early,coro-split,function(sroa,coro-elide),coro-cleanup,function(simplifycfg)

declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare ptr @llvm.coro.begin(token, ptr)
declare i8 @llvm.coro.suspend(token, i1)
declare void @llvm.coro.resume(ptr)

define ptr @later(ptr %memory, ptr addrspace(1) %out) presplitcoroutine {
entry:
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)
  %how = call i8 @llvm.coro.suspend(token none, i1 false)
  %resumed = icmp eq i8 %how, 0
  br i1 %resumed, label %then, label %join
then:
  store i32 1, ptr addrspace(1) %out
  br label %join
join:
  ret ptr %frame
}

define void @step(ptr %frame) {
  call void @llvm.coro.resume(ptr %frame)
  ret void
}

define void @keep_plain_call(ptr %f) {
  call void %f()
  ret void
}
