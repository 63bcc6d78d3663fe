; Funnel shifts of widths that are no power of two, and an integer of 4,100 bits.
; gpus: gfx942 gfx1100
; not interpreted: its integers have more than 128 bits.
; expect: 0x870000 0xc10000 0x404c4700 0x41004800 0x990000 0x890000 94 0x8000005f

define amdgpu_kernel void @k(ptr addrspace(1) %io) {
  %pa = getelementptr i32, ptr addrspace(1) %io, i32 64
  %pb = getelementptr i32, ptr addrspace(1) %io, i32 70
  %pc = getelementptr i32, ptr addrspace(1) %io, i32 80
  %a65.words = load i96, ptr addrspace(1) %pa, align 4
  %a65 = trunc i96 %a65.words to i65
  %b65.words = load i96, ptr addrspace(1) %pb, align 4
  %b65 = trunc i96 %b65.words to i65
  %c65.words = load i96, ptr addrspace(1) %pc, align 4
  %c65 = trunc i96 %c65.words to i65
  %l65 = call i65 @llvm.fshl(i65 %a65, i65 %b65, i65 %c65)
  %r65 = call i65 @llvm.fshr(i65 %a65, i65 %b65, i65 %c65)
  %x65 = add i65 %l65, %r65
  %y65 = trunc i65 %x65 to i64
  %p0 = getelementptr i32, ptr addrspace(1) %io, i32 0
  store i64 %y65, ptr addrspace(1) %p0, align 4
  %a200.words = load i224, ptr addrspace(1) %pa, align 4
  %a200 = trunc i224 %a200.words to i200
  %b200.words = load i224, ptr addrspace(1) %pb, align 4
  %b200 = trunc i224 %b200.words to i200
  %c200.words = load i224, ptr addrspace(1) %pc, align 4
  %c200 = trunc i224 %c200.words to i200
  %l200 = call i200 @llvm.fshl(i200 %a200, i200 %b200, i200 %c200)
  %r200 = call i200 @llvm.fshr(i200 %a200, i200 %b200, i200 %c200)
  %x200 = add i200 %l200, %r200
  %y200 = trunc i200 %x200 to i64
  %p2 = getelementptr i32, ptr addrspace(1) %io, i32 2
  store i64 %y200, ptr addrspace(1) %p2, align 4
  %a384 = load i384, ptr addrspace(1) %pa, align 4
  %b384 = load i384, ptr addrspace(1) %pb, align 4
  %c384 = load i384, ptr addrspace(1) %pc, align 4
  %l384 = call i384 @llvm.fshl(i384 %a384, i384 %b384, i384 %c384)
  %r384 = call i384 @llvm.fshr(i384 %a384, i384 %b384, i384 %c384)
  %x384 = add i384 %l384, %r384
  %y384 = trunc i384 %x384 to i64
  %p4 = getelementptr i32, ptr addrspace(1) %io, i32 4
  store i64 %y384, ptr addrspace(1) %p4, align 4
  %a4100.words = load i4128, ptr addrspace(1) %pa, align 4
  %a4100 = trunc i4128 %a4100.words to i4100
  %x4100 = lshr i4100 %a4100, 4001
  %y4100 = trunc i4100 %x4100 to i64
  %p6 = getelementptr i32, ptr addrspace(1) %io, i32 6
  store i64 %y4100, ptr addrspace(1) %p6, align 4
  ret void
}
