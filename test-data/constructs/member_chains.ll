; A link of a chain of insertions that has a second use keeps its own members.
; expect: 7 1 7 8

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %start = load volatile { i32, [2 x i32] }, ptr addrspace(1) %io
  %a = insertvalue { i32, [2 x i32] } %start, i32 6, 0
  %b = insertvalue { i32, [2 x i32] } %a, i32 7, 0
  %c = insertvalue { i32, [2 x i32] } %b, i32 9, 1, 0
  %d = insertvalue { i32, [2 x i32] } %c, i32 8, 1, 0
  %later = getelementptr i32, ptr addrspace(1) %io, i32 2
  store volatile { i32, [2 x i32] } %b, ptr addrspace(1) %io
  store volatile { i32, [2 x i32] } %d, ptr addrspace(1) %later
  ret void
}
