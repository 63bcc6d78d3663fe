; passes: jump-threading

declare void @effect(i32)

define void @decided(i1 %c, i1 %d) "amdgpu-flat-work-group-size"="1,1" {
entry:
  br i1 %c, label %then, label %join
then:
  call void @effect(i32 0)
  br label %join
join:
  %again = phi i1 [ true, %then ], [ %d, %entry ]
  br i1 %again, label %yes, label %no
yes:
  call void @effect(i32 1)
  ret void
no:
  ret void
}

define void @keep_barrier(i1 %c, i1 %d) "amdgpu-flat-work-group-size"="1,1" {
entry:
  br i1 %c, label %then, label %join
then:
  call void @effect(i32 0)
  br label %join
join:
  %again = phi i1 [ true, %then ], [ %d, %entry ]
  call void @llvm.amdgcn.s.barrier()
  br i1 %again, label %yes, label %no
yes:
  call void @effect(i32 1)
  ret void
no:
  ret void
}
