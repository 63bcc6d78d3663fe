; A buffer pointer advances in a loop, and reads 0 beyond its 10 words.
; expect: 60 63 40 42

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %io, i32 %t
  %base = getelementptr i32, ptr addrspace(1) %io, i32 16
  %start = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %base, i16 0, i64 40, i32 u0x31027000)
  %first = getelementptr nuw i32, ptr addrspace(7) %start, i32 %t
  br label %loop
loop:
  %p = phi ptr addrspace(7) [ %first, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %x = load i32, ptr addrspace(7) %p
  %more = add i32 %sum, %x
  %next = getelementptr nuw i8, ptr addrspace(7) %p, i32 16
  %offset = ptrtoint ptr addrspace(7) %next to i32
  %again = icmp ult i32 %offset, 70
  br i1 %again, label %loop, label %done
done:
  %p0 = getelementptr i32, ptr addrspace(1) %own, i32 0
  store i32 %more, ptr addrspace(1) %p0, align 4
  ret void
}
