target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) !dbg !3 {
entry:
    #dbg_value(i32 %n, !9, !DIExpression(), !6)
  %twice = shl i32 %n, 1, !dbg !7
  br label %loop

loop:
  store i32 %twice, ptr addrspace(1) %out, align 4, !dbg !6
  br label %loop, !dbg !6, !llvm.loop !10
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "k.c", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "k", scope: !1, file: !1, line: 10, type: !11, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!4 = distinct !DISubprogram(name: "twice", scope: !5, file: !5, line: 2, type: !11, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DIFile(filename: "util.h", directory: "/src")
!6 = !DILocation(line: 12, column: 8, scope: !8)
!7 = !DILocation(line: 3, column: 14, scope: !4, inlinedAt: !6)
!8 = distinct !DILexicalBlock(scope: !3, file: !1, line: 11, column: 3)
!9 = !DILocalVariable(name: "n", arg: 2, scope: !3, file: !1, line: 10)
!10 = distinct !{!10, !6}
!11 = !DISubroutineType(types: !{})
