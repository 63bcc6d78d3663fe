; Convergence tokens are read and dropped; a quad votes.
; expect: 15 15 15 15 1 1 1 1

define amdgpu_kernel void @k(ptr addrspace(1) %io) convergent {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %io, i32 %t
  %token = call token @llvm.experimental.convergence.entry()
  %lanes = call i32 @llvm.amdgcn.ballot(i1 true) [ "convergencectrl"(token %token) ]
  %p0 = getelementptr i32, ptr addrspace(1) %own, i32 0
  store i32 %lanes, ptr addrspace(1) %p0, align 4
  %is.two = icmp eq i32 %t, 2
  %any = call i1 @llvm.amdgcn.wqm.vote(i1 %is.two)
  %vote = zext i1 %any to i32
  %p4 = getelementptr i32, ptr addrspace(1) %own, i32 4
  store i32 %vote, ptr addrspace(1) %p4, align 4
  ret void
}
