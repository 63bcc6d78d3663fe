; A loop that loads straight to one half of LDS while it reads the other is doubled, and its buffer offset steps.
; gpus: gfx942 gfx950
; not interpreted: the flags of the resource are those of CDNA.
; expect: 60 65 70 75

@lds = internal addrspace(3) global [128 x i32] poison

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %io, i16 0, i64 1024, i32 159744)
  %count.at = getelementptr i32, ptr addrspace(1) %io, i32 5
  %count = load i32, ptr addrspace(1) %count.at
  %start = add i32 %t, 4
  %first = shl i32 %start, 2
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %buffer, ptr addrspace(3) @lds, i32 4, i32 %first, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.asyncmark()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %index = phi i32 [ %start, %entry ], [ %ahead, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  call void @llvm.amdgcn.wait.asyncmark(i16 0)
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %half = and i32 %i, 1
  %other = xor i32 %half, 1
  %from = getelementptr [64 x i32], ptr addrspace(3) @lds, i32 %half, i32 %t
  %x = load i32, ptr addrspace(3) %from, !noalias !0
  %more = add i32 %sum, %x
  %ahead = add i32 %index, 4
  %offset = shl i32 %ahead, 2
  %to = getelementptr [64 x i32], ptr addrspace(3) @lds, i32 %other
  call void @llvm.amdgcn.raw.ptr.buffer.load.async.lds(ptr addrspace(8) %buffer, ptr addrspace(3) %to, i32 4, i32 %offset, i32 0, i32 0, i32 0), !alias.scope !0
  call void @llvm.amdgcn.asyncmark()
  %next = add nuw i32 %i, 1
  %again = icmp ult i32 %next, %count
  br i1 %again, label %loop, label %done
done:
  call void @llvm.amdgcn.wait.asyncmark(i16 0)
  %own = getelementptr i32, ptr addrspace(1) %io, i32 %t
  store i32 %more, ptr addrspace(1) %own
  ret void
}

!0 = !{!1}
!1 = !{!"copies", !2}
!2 = !{!"domain"}
