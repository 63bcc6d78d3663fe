; What caller.ll calls.
target triple = "amdgcn-amd-amdhsa"

define <4 x i8> @bytes(<4 x i8> %a, <2 x i8> %b, i8 %c) {
  %wide = shufflevector <2 x i8> %b, <2 x i8> poison, <4 x i32> <i32 1, i32 0, i32 0, i32 0>
  %last = insertelement <4 x i8> %wide, i8 %c, i32 3
  %sum = add <4 x i8> %a, %last
  ret <4 x i8> %sum
}

define <3 x i16> @shorts(<3 x i16> %a, <3 x half> %b, bfloat %c) {
  %bits = bitcast <3 x half> %b to <3 x i16>
  %one = bitcast bfloat %c to i16
  %last = insertelement <3 x i16> %bits, i16 %one, i32 0
  %sum = add <3 x i16> %a, %last
  ret <3 x i16> %sum
}

define <3 x i1> @bools(<3 x i1> %a, i1 %b) {
  %flipped = xor <3 x i1> %a, <i1 true, i1 true, i1 true>
  %r = select i1 %b, <3 x i1> %flipped, <3 x i1> %a
  ret <3 x i1> %r
}

define signext i8 @extended(i8 signext %a, i16 zeroext %b, i1 zeroext %c) {
  %x = sext i8 %a to i32
  %y = zext i16 %b to i32
  %z = zext i1 %c to i32
  %xy = add i32 %x, %y
  %xyz = add i32 %xy, %z
  %high = ashr i32 %xyz, 12
  %sum = sub i32 %high, %xyz
  %r = trunc i32 %sum to i8
  ret i8 %r
}

define i128 @wide(<2 x i24> %unused, i48 %a, i128 %b, double %c) {
  %x = zext i48 %a to i128
  %bits = bitcast double %c to i64
  %y = zext i64 %bits to i128
  %xy = xor i128 %x, %y
  %r = add i128 %xy, %b
  ret i128 %r
}

define { i8, [2 x i16], i64 } @aggregate({ i64, i8, [2 x i16] } %a) {
  %long = extractvalue { i64, i8, [2 x i16] } %a, 0
  %byte = extractvalue { i64, i8, [2 x i16] } %a, 1
  %array = extractvalue { i64, i8, [2 x i16] } %a, 2
  %r0 = insertvalue { i8, [2 x i16], i64 } poison, i8 %byte, 0
  %r1 = insertvalue { i8, [2 x i16], i64 } %r0, [2 x i16] %array, 1
  %r2 = insertvalue { i8, [2 x i16], i64 } %r1, i64 %long, 2
  ret { i8, [2 x i16], i64 } %r2
}

; The vector overflows the SGPRs.
define i32 @scalars(i32 %a, <20 x i32> inreg %b, i16 inreg %c) {
  %sum = call i32 @llvm.vector.reduce.xor(<20 x i32> %b)
  %last = extractelement <20 x i32> %b, i32 19
  %fifth = extractelement <20 x i32> %b, i32 4
  %x = zext i16 %c to i32
  %y = mul i32 %last, %fifth
  %xy = add i32 %x, %y
  %both = add i32 %sum, %a
  %r = add i32 %both, %xy
  ret i32 %r
}

define i64 @stacked(<30 x i32> %a, i64 %b, i8 signext %c, <2 x i8> %d) {
  %first = extractelement <30 x i32> %a, i32 29
  %x = zext i32 %first to i64
  %y = sext i8 %c to i64
  %byte = extractelement <2 x i8> %d, i32 1
  %z = zext i8 %byte to i64
  %xy = add i64 %x, %y
  %xyz = add i64 %xy, %z
  %r = add i64 %xyz, %b
  ret i64 %r
}

; It changes its copies.
define i32 @copied(ptr addrspace(5) byval([5 x i8]) align 1 %a, ptr addrspace(5) byval(i64) align 8 %b) {
  %end = getelementptr i8, ptr addrspace(5) %a, i32 4
  %byte = load i8, ptr addrspace(5) %end
  %x = zext i8 %byte to i32
  %y = load i32, ptr addrspace(5) %b
  store volatile i32 0, ptr addrspace(5) %b
  %r = add i32 %x, %y
  ret i32 %r
}

define [32 x i32] @in_registers(i32 %a) {
  %r = insertvalue [32 x i32] zeroinitializer, i32 %a, 31
  ret [32 x i32] %r
}

define { i8, [32 x i32], i64 } @in_memory(i64 %a) {
  %r = insertvalue { i8, [32 x i32], i64 } { i8 7, [32 x i32] zeroinitializer, i64 0 }, i64 %a, 2
  ret { i8, [32 x i32], i64 } %r
}

define i32 @implicit() {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %other = call i32 @llvm.amdgcn.workgroup.id.y()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %blocks = load i32, ptr addrspace(4) %hidden
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %size.at = getelementptr i8, ptr addrspace(4) %packet, i32 4
  %short = load i16, ptr addrspace(4) %size.at
  %size = zext i16 %short to i32
  %a = add i32 %x, %group
  %b = add i32 %a, %other
  %c = add i32 %b, %blocks
  %r = add i32 %c, %size
  ret i32 %r
}

; It overwrites registers that a caller may keep values in, and others that it may not.
define void @overwrite() {
  call void asm sideeffect ".irp n, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 48, 49, 50, 51, 56, 57\0As_mov_b32 s\5Cn, -1\0Av_mov_b32 v\5Cn, -1\0A.endr", "~{s35},~{s[36:39]},~{s[40:43]},~{s44},~{s[48:51]},~{s[56:57]},~{v35},~{v[36:39]},~{v[40:43]},~{v44},~{v[48:51]},~{v[56:57]}"()
  ret void
}

define i32 @deep(i32 %i) {
  %array = alloca [1000 x i32], addrspace(5)
  %index = sub i32 999, %i
  %place = getelementptr i32, ptr addrspace(5) %array, i32 %index
  store volatile i32 %i, ptr addrspace(5) %place
  %r = load volatile i32, ptr addrspace(5) %place
  ret i32 %r
}
