; A function finds a variable that lies elsewhere in another kernel, and dynamic LDS pads nobody.
; not interpreted: it depends on the layout of LDS.
; expect: 10 11 12 13 0xbb80

@a = internal addrspace(3) global [6000 x i32] poison
@b = internal addrspace(3) global [6000 x i32] poison
@c = internal addrspace(3) global [6000 x i32] poison
@dynamic = external addrspace(3) global [0 x i32]
@reader = addrspace(1) global ptr @read_c

define internal void @write_a(i32 %t) noinline {
  %p = getelementptr i32, ptr addrspace(3) @a, i32 %t
  store volatile i32 10, ptr addrspace(3) %p
  ret void
}

define internal void @write_b(i32 %t) noinline {
  store volatile i32 %t, ptr addrspace(3) @b
  ret void
}

define internal i32 @read_c(i32 %t) noinline {
  %p = getelementptr i32, ptr addrspacecast (ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @c, i32 1) to ptr), i32 %t
  %x = load volatile i32, ptr %p
  ret i32 %x
}

define internal i32 @end() noinline {
  ret i32 ptrtoint (ptr addrspace(3) @dynamic to i32)
}

define amdgpu_kernel void @ab() {
  call void @write_a(i32 0)
  call void @write_b(i32 0)
  ret void
}

define amdgpu_kernel void @bc() {
  call void @write_b(i32 0)
  %x = call i32 @read_c(i32 0)
  ret void
}

define amdgpu_kernel void @only_dynamic(ptr addrspace(1) %p) {
  %x = call i32 @end()
  store i32 %x, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %io, i32 %t
  %next = add i32 %t, 1
  %in.c = getelementptr i32, ptr addrspace(3) @c, i32 %next
  store volatile i32 %t, ptr addrspace(3) %in.c
  call void @write_a(i32 %next)
  %f = load volatile ptr, ptr addrspace(1) @reader
  %x = call i32 %f(i32 %t)
  %in.a = getelementptr i32, ptr addrspace(3) @a, i32 %next
  %y = load volatile i32, ptr addrspace(3) %in.a
  %sum = add i32 %x, %y
  %p0 = getelementptr i32, ptr addrspace(1) %own, i32 0
  store i32 %sum, ptr addrspace(1) %p0, align 4
  %end = call i32 @end()
  %p4 = getelementptr i32, ptr addrspace(1) %io, i32 4
  store i32 %end, ptr addrspace(1) %p4, align 4
  ret void
}
