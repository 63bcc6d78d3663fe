; The hardware finds the space of a flat address before it adds an instruction's constant. So the register must
; point into the same space, also for a step back to its first bytes and for a step into it from below.
; expect: 5 5 6 6

@lds = internal addrspace(3) global [2 x i32] poison

define void @read(ptr %after, ptr %below, ptr addrspace(1) %out) noinline {
  %back = getelementptr inbounds i32, ptr %after, i64 -1
  %a = load i32, ptr %back
  %forth = getelementptr nuw i8, ptr %below, i64 2000
  %b = load i32, ptr %forth
  store i32 %a, ptr addrspace(1) %out
  %next = getelementptr i32, ptr addrspace(1) %out, i64 1
  store i32 %b, ptr addrspace(1) %next
  ret void
}

define internal void @try(ptr %object, i32 %value, ptr addrspace(1) %out) {
  store i32 %value, ptr %object
  %after = getelementptr inbounds i32, ptr %object, i64 1
  %below = getelementptr i8, ptr %object, i64 -2000
  call void @read(ptr %after, ptr %below, ptr addrspace(1) %out)
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %local = alloca [2 x i32], addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %local to ptr
  call void @try(ptr addrspacecast (ptr addrspace(3) @lds to ptr), i32 5, ptr addrspace(1) %io)
  %rest = getelementptr i32, ptr addrspace(1) %io, i64 2
  call void @try(ptr %flat, i32 6, ptr addrspace(1) %rest)
  ret void
}
