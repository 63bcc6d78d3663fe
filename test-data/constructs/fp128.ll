; `fp128` is copied, negated and laid out at 16 bytes.
; expect: 1 0 0 0xbfff8000 12 13 14 15

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %negated = fneg fp128 0xL00000000000000013FFF800000000000
  %p0 = getelementptr i32, ptr addrspace(1) %io, i32 0
  store fp128 %negated, ptr addrspace(1) %p0, align 4
  %from = getelementptr i32, ptr addrspace(1) %io, i32 8
  %struct = load {i32, fp128}, ptr addrspace(1) %from
  %member = extractvalue {i32, fp128} %struct, 1
  %p4 = getelementptr i32, ptr addrspace(1) %io, i32 4
  store fp128 %member, ptr addrspace(1) %p4, align 4
  ret void
}
