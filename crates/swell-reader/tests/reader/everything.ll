source_filename = "everything"
target triple = "amdgcn-amd-amdhsa"

$pair = comdat any

@text = private unnamed_addr addrspace(4) constant [4 x i8] c"a\22\\\00", align 1
@tile = internal addrspace(3) global [4 x float] poison, align 16
@shared = external addrspace(3) global [0 x i8], !note !0
@pair = weak_odr protected addrspace(1) externally_initialized global <{ i8, ptr addrspace(4) }> <{ i8 -1, ptr addrspace(4) getelementptr inbounds nuw (i8, ptr addrspace(4) @text, i64 1) }>, section ".data.pair", comdat
@numbers = dso_local addrspace(1) global { half, bfloat, float, double, float, i128, i130 } { half 0xH3C00, bfloat 0xR3F80, float 0x3FB99999A0000000, double -2.500000e-01, float 0x7FF4000000000000, i128 -2, i130 u0x000000000000000200000000000000000000000000000001 }
@"two words" = addrspace(1) constant [2 x <2 x i16>] [<2 x i16> splat (i16 7), <2 x i16> <i16 1, i16 poison>]

@other = internal alias i32 (i32, ...), ptr @variadic

declare !hint !1 range(i32 0, 8) i32 @declared(ptr noundef readonly align 4 captures(none) dereferenceable(8), float nofpclass(nan ninf))

; Function Attrs: convergent nounwind memory(read, argmem: readwrite)
define internal i32 @variadic(i32 %x, ...) unnamed_addr #0 {
  ret i32 %x
}

define amdgpu_kernel void @arithmetic(ptr addrspace(1) noalias %out, i32 inreg %n, <2 x float> %v, ptr addrspace(4) byref({ i32, i8 }) %0) !reqd_work_group_size !2 {
  %a = add nuw nsw i32 %n, -1
  %b = lshr exact i32 %a, 2
  %c = or disjoint i32 %b, 1
  %d = zext nneg i32 %c to i64
  %e = icmp samesign ult i64 %d, 9
  %f = fmul fast <2 x float> %v, splat (float 2.000000e+00)
  %g = fneg nsz <2 x float> %f
  %h = shufflevector <2 x float> %g, <2 x float> poison, <3 x i32> <i32 1, i32 poison, i32 0>
  %i = extractelement <3 x float> %h, i64 0
  %j = insertelement <2 x float> zeroinitializer, float %i, i32 %n
  %k = fcmp nnan uge <2 x float> %j, %v
  %l = select contract <2 x i1> %k, <2 x float> %j, <2 x float> undef
  %m = insertvalue { i1, [2 x i32] } poison, i32 %n, 1, 0
  %2 = extractvalue { i1, [2 x i32] } %m, 1, 0
  %3 = freeze i32 %2
  %4 = call { float, i32 } @llvm.frexp.f32.i32(float %i)
  %5 = tail call i32 (i32, ...) @variadic(i32 signext %3, double 1.000000e+00) #1
  %6 = call i32 asm sideeffect "v_mov_b32 $0, $1", "=v,s"(i32 %5)
  ret void
}

define fastcc void @memory(ptr %p, i32 %n) {
  %slot = alloca [2 x i32], i32 %n, align 8, addrspace(5)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %slot)
  call void @llvm.experimental.noalias.scope.decl(metadata !3)
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 64) ]
  %field = getelementptr nusw { i8, i32 }, ptr %p, i32 %n, i32 1
  %a = load volatile i32, ptr %field, align 4, !alias.scope !3
  %b = load atomic i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr) syncscope("workgroup") acquire, align 4
  store atomic i32 %a, ptr %p syncscope("agent-one-as") release, align 4
  store i32 %b, ptr addrspace(5) %slot, align 1
  %c = atomicrmw volatile uinc_wrap ptr %p, i32 1 monotonic, align 4
  %d = cmpxchg weak ptr %p, i32 %a, i32 %c syncscope("one-as") acq_rel monotonic, align 4
  fence syncscope("wavefront") seq_cst
  ret void
}

define i32 @flow(i32 %n) {
entry:
  br label %loop

exit:                                             ; preds = %latch, %loop
  %last = phi i32 [ %i, %loop ], [ %i, %loop ], [ %next, %latch ]
  %sum = add i32 %i, %last
  ret i32 %sum

loop:                                             ; preds = %latch, %entry
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  switch i32 %i, label %latch [
    i32 3, label %exit
    i32 5, label %exit
  ]

latch:                                            ; preds = %loop
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop, !llvm.loop !6

dead:
  unreachable
}

declare { float, i32 } @llvm.frexp.f32.i32(float)
declare void @llvm.lifetime.start.p5(ptr addrspace(5))
declare void @llvm.experimental.noalias.scope.decl(metadata)
declare void @llvm.assume(i1)

attributes #0 = { convergent nounwind memory(read, argmem: readwrite) "flag" "target-cpu"="gfx1100" }
attributes #1 = { cold }

!names = !{!1}

!0 = !{i64 0, i64 1}
!1 = !{!"text", null}
!2 = !{i32 64, i32 1, i32 1}
!3 = !{!4}
!4 = distinct !{!4, !5}
!5 = distinct !{!5}
!6 = distinct !{!6, !7}
!7 = !{!"llvm.loop.mustprogress"}
