; A scope that has only a name speaks of one call, so it does not separate the accesses of two.
; expect: 5 9

define internal i32 @swap(ptr addrspace(1) %from, ptr addrspace(1) %to, i32 %value) alwaysinline {
  store i32 %value, ptr addrspace(1) %to, !alias.scope !0
  %old = load i32, ptr addrspace(1) %from, !noalias !0
  ret i32 %old
}

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %index = getelementptr i32, ptr addrspace(1) %io, i32 20
  %twenty = load i32, ptr addrspace(1) %index
  %a = getelementptr i32, ptr addrspace(1) %io, i32 %twenty
  %b = getelementptr i32, ptr addrspace(1) %io, i32 5
  %c = getelementptr i32, ptr addrspace(1) %io, i32 30
  %five = sub i32 %twenty, 15
  %also.b = getelementptr i32, ptr addrspace(1) %io, i32 %five
  %before = call i32 @swap(ptr addrspace(1) %b, ptr addrspace(1) %c, i32 7)
  %unused = call i32 @swap(ptr addrspace(1) %a, ptr addrspace(1) %also.b, i32 9)
  %after = call i32 @swap(ptr addrspace(1) %b, ptr addrspace(1) %c, i32 7)
  %both = insertelement <2 x i32> poison, i32 %before, i32 0
  %result = insertelement <2 x i32> %both, i32 %after, i32 1
  store <2 x i32> %result, ptr addrspace(1) %io, align 4
  ret void
}

!0 = !{!1}
!1 = !{!"written", !2}
!2 = !{!"domain"}
