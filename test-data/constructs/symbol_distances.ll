; Initializers hold distances between symbols of the same section and of others.
; not interpreted: functions lie too far from variables there.
; expect: 11 33 22

@constant = addrspace(1) constant i32 11
@data = addrspace(1) global i32 22
@zero = addrspace(1) global i32 0
@table = addrspace(1) constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr addrspace(1) @constant to i64), i64 ptrtoint (ptr addrspace(1) @table to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @f to i64), i64 ptrtoint (ptr addrspace(1) @table to i64)) to i32)]
@far = addrspace(1) global i64 sub (i64 ptrtoint (ptr addrspace(1) @data to i64), i64 ptrtoint (ptr addrspace(1) @zero to i64))

define i32 @f() {
  ret i32 33
}

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %entries = load volatile <2 x i32>, ptr addrspace(1) @table, align 4
  %places = getelementptr i8, ptr addrspace(1) @table, <2 x i32> %entries
  %first = extractelement <2 x ptr addrspace(1)> %places, i32 0
  %a = load volatile i32, ptr addrspace(1) %first
  %p0 = getelementptr i32, ptr addrspace(1) %io, i32 0
  store i32 %a, ptr addrspace(1) %p0, align 4
  %second = extractelement <2 x ptr addrspace(1)> %places, i32 1
  %callee = addrspacecast ptr addrspace(1) %second to ptr
  %b = call i32 %callee()
  %p1 = getelementptr i32, ptr addrspace(1) %io, i32 1
  store i32 %b, ptr addrspace(1) %p1, align 4
  %distance = load volatile i64, ptr addrspace(1) @far
  %start = ptrtoint ptr addrspace(1) @zero to i64
  %end = add i64 %start, %distance
  %third = inttoptr i64 %end to ptr addrspace(1)
  %c = load volatile i32, ptr addrspace(1) %third
  %p2 = getelementptr i32, ptr addrspace(1) %io, i32 2
  store i32 %c, ptr addrspace(1) %p2, align 4
  ret void
}
