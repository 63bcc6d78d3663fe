; Calls each function of callee.ll, from one workgroup of 64 work-items. Each stores a word with one bit
; for each result that is right: 0x3fff.
target triple = "amdgcn-amd-amdhsa"

declare <4 x i8> @bytes(<4 x i8>, <2 x i8>, i8)
declare <3 x i16> @shorts(<3 x i16>, <3 x half>, bfloat)
declare <3 x i1> @bools(<3 x i1>, i1)
declare signext i8 @extended(i8 signext, i16 zeroext, i1 zeroext)
declare i128 @wide(<2 x i24>, i48, i128, double)
declare { i8, [2 x i16], i64 } @aggregate({ i64, i8, [2 x i16] })
declare i32 @scalars(i32, <20 x i32> inreg, i16 inreg)
declare i64 @stacked(<30 x i32>, i64, i8 signext, <2 x i8>)
declare i32 @copied(ptr addrspace(5) byval([5 x i8]) align 1, ptr addrspace(5) byval(i64) align 8)
declare [32 x i32] @in_registers(i32)
declare { i8, [32 x i32], i64 } @in_memory(i64)
declare i32 @implicit()
declare void @overwrite()
declare i32 @deep(i32)

define internal i32 @bit(i32 %so_far, i1 %is_right) alwaysinline {
  %shifted = shl i32 %so_far, 1
  %one = zext i1 %is_right to i32
  %r = or i32 %shifted, %one
  ret i32 %r
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %five = alloca [5 x i8], addrspace(5)
  %long = alloca i64, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %zero = call i32 @llvm.amdgcn.workgroup.id.x()
  %id8 = trunc i32 %id to i8
  %id64 = zext i32 %id to i64

  %bytes = call <4 x i8> @bytes(<4 x i8> <i8 1, i8 2, i8 3, i8 4>, <2 x i8> <i8 16, i8 32>, i8 64)
  %bytes.all = bitcast <4 x i8> %bytes to i32
  %ok0 = icmp eq i32 %bytes.all, u0x44131221
  %r0 = call i32 @bit(i32 0, i1 %ok0)

  %shorts = call <3 x i16> @shorts(<3 x i16> <i16 1, i16 2, i16 3>, <3 x half> <half 0.0, half 1.0, half 2.0>, bfloat 1.0)
  %shorts.all = bitcast <3 x i16> %shorts to i48
  %ok1 = icmp eq i48 %shorts.all, u0x40033C023F81
  %r1 = call i32 @bit(i32 %r0, i1 %ok1)

  %odd = trunc i32 %id to i1
  %bools = call <3 x i1> @bools(<3 x i1> <i1 true, i1 false, i1 true>, i1 %odd)
  %middle = extractelement <3 x i1> %bools, i32 1
  %top = extractelement <3 x i1> %bools, i32 2
  %as_asked = icmp eq i1 %middle, %odd
  %opposite = xor i1 %top, %odd
  %ok2 = and i1 %as_asked, %opposite
  %r2 = call i32 @bit(i32 %r1, i1 %ok2)

  ; The registers have other bits above these three values.
  %noisy = or i32 %zero, u0x7770F0FE
  %minus_two = trunc i32 %noisy to i8
  %short = trunc i32 %noisy to i16
  %no = trunc i32 %noisy to i1
  %extended = call signext i8 @extended(i8 signext %minus_two, i16 zeroext %short, i1 zeroext %no)
  %extended.all = sext i8 %extended to i32
  %ok3 = icmp eq i32 %extended.all, 19
  %r3 = call i32 @bit(i32 %r2, i1 %ok3)

  %wide = call i128 @wide(<2 x i24> <i24 1, i24 2>, i48 u0x123456789ABC, i128 u0x50000000000000000000000000000001, double 2.0)
  %ok4 = icmp eq i128 %wide, u0x50000000000000004000123456789ABD
  %r4 = call i32 @bit(i32 %r3, i1 %ok4)

  %given = insertvalue { i64, i8, [2 x i16] } { i64 0, i8 9, [2 x i16] [i16 5, i16 6] }, i64 %id64, 0
  %got = call { i8, [2 x i16], i64 } @aggregate({ i64, i8, [2 x i16] } %given)
  %got.short = extractvalue { i8, [2 x i16], i64 } %got, 1, 1
  %got.long = extractvalue { i8, [2 x i16], i64 } %got, 2
  %is_short = icmp eq i16 %got.short, 6
  %is_long = icmp eq i64 %got.long, %id64
  %ok5 = and i1 %is_short, %is_long
  %r5 = call i32 @bit(i32 %r4, i1 %ok5)

  %scalars = call i32 @scalars(i32 %id, <20 x i32> inreg <i32 1, i32 2, i32 4, i32 8, i32 16, i32 32, i32 64, i32 128, i32 256, i32 512, i32 1024, i32 2048, i32 4096, i32 8192, i32 16384, i32 32768, i32 65536, i32 131072, i32 262144, i32 524288>, i16 inreg 1)
  %scalars.own = sub i32 %scalars, %id
  %ok6 = icmp eq i32 %scalars.own, u0x900000
  %r6 = call i32 @bit(i32 %r5, i1 %ok6)

  %thirty = insertelement <30 x i32> zeroinitializer, i32 %id, i32 29
  %stacked = call i64 @stacked(<30 x i32> %thirty, i64 u0x700000010, i8 signext %minus_two, <2 x i8> <i8 1, i8 3>)
  %stacked.own = sub i64 %stacked, %id64
  %ok7 = icmp eq i64 %stacked.own, u0x700000011
  %r7 = call i32 @bit(i32 %r6, i1 %ok7)

  %five.end = getelementptr i8, ptr addrspace(5) %five, i32 4
  store i8 %id8, ptr addrspace(5) %five.end
  store i64 300, ptr addrspace(5) %long
  %copied = call i32 @copied(ptr addrspace(5) byval([5 x i8]) align 1 %five, ptr addrspace(5) byval(i64) align 8 %long)
  %unchanged = load volatile i32, ptr addrspace(5) %long
  %copied.own = sub i32 %copied, %unchanged
  %ok8 = icmp eq i32 %copied.own, %id
  %r8 = call i32 @bit(i32 %r7, i1 %ok8)

  %registers = call [32 x i32] @in_registers(i32 %id)
  %last = extractvalue [32 x i32] %registers, 31
  %ok9 = icmp eq i32 %last, %id
  %r9 = call i32 @bit(i32 %r8, i1 %ok9)

  %memory = call { i8, [32 x i32], i64 } @in_memory(i64 %id64)
  %memory.byte = extractvalue { i8, [32 x i32], i64 } %memory, 0
  %memory.long = extractvalue { i8, [32 x i32], i64 } %memory, 2
  %is_seven = icmp eq i8 %memory.byte, 7
  %is_id = icmp eq i64 %memory.long, %id64
  %ok10 = and i1 %is_seven, %is_id
  %r10 = call i32 @bit(i32 %r9, i1 %ok10)

  %implicit = call i32 @implicit()
  %implicit.own = sub i32 %implicit, %id
  %ok11 = icmp eq i32 %implicit.own, 65
  %r11 = call i32 @bit(i32 %r10, i1 %ok11)

  %uniform = call <8 x i32> asm sideeffect "", "=s,0"(<8 x i32> <i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8>)
  call void @overwrite()
  %kept = call <8 x i32> asm sideeffect "", "=s,0"(<8 x i32> %uniform)
  %kept.sum = call i32 @llvm.vector.reduce.add(<8 x i32> %kept)
  %ok12 = icmp eq i32 %kept.sum, 36
  %r12 = call i32 @bit(i32 %r11, i1 %ok12)

  %deep = call i32 @deep(i32 %id)
  %ok13 = icmp eq i32 %deep, %id
  %r13 = call i32 @bit(i32 %r12, i1 %ok13)

  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %r13, ptr addrspace(1) %place
  ret void
}
