; ModuleID = 'seed.c'
source_filename = "seed.c"
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "riscv64-unknown-linux-gnu"

@table = dso_local global [8 x i32] zeroinitializer, align 4

; Function Attrs: nounwind uwtable
define dso_local signext i32 @pick(i32 noundef signext %0, ptr nocapture noundef %1, float noundef %2) local_unnamed_addr #0 !dbg !12 {
  switch i32 %0, label %19 [
    i32 0, label %4
    i32 1, label %6
    i32 2, label %12
    i32 3, label %15
    i32 4, label %18
  ], !dbg !15

4:                                                ; preds = %3
  %5 = tail call signext i32 @other(i32 noundef signext 1) #3, !dbg !16
  br label %31, !dbg !17

6:                                                ; preds = %3
  %7 = load i32, ptr %1, align 4, !dbg !18, !tbaa !19
  %8 = and i32 %7, 7, !dbg !23
  %9 = zext nneg i32 %8 to i64, !dbg !24
  %10 = getelementptr inbounds [8 x i32], ptr @table, i64 0, i64 %9, !dbg !24
  %11 = load i32, ptr %10, align 4, !dbg !24, !tbaa !19
  br label %31, !dbg !25

12:                                               ; preds = %3
  %13 = fmul float %2, 2.000000e+00, !dbg !26
  %14 = fptosi float %13 to i32, !dbg !27
  br label %31, !dbg !28

15:                                               ; preds = %3
  %16 = load i32, ptr %1, align 4, !dbg !29, !tbaa !19
  %17 = tail call fastcc signext i32 @mix(i32 noundef signext %16), !dbg !30
  br label %31, !dbg !31

18:                                               ; preds = %3
  tail call void asm sideeffect "1: nop; beqz a0, 1b", ""() #3, !dbg !32, !srcloc !33
  br label %19, !dbg !34

19:                                               ; preds = %18, %3
  %20 = icmp sgt i32 %0, 0, !dbg !35
  br i1 %20, label %21, label %31, !dbg !36

21:                                               ; preds = %19
  %22 = zext nneg i32 %0 to i64, !dbg !35
  br label %23, !dbg !36

23:                                               ; preds = %21, %23
  %24 = phi i64 [ 0, %21 ], [ %29, %23 ]
  %25 = atomicrmw add ptr @table, i32 1 seq_cst, align 4, !dbg !37
  %26 = getelementptr inbounds i32, ptr %1, i64 %24, !dbg !38
  %27 = load i32, ptr %26, align 4, !dbg !39, !tbaa !19
  %28 = add nsw i32 %27, %25, !dbg !39
  store i32 %28, ptr %26, align 4, !dbg !39, !tbaa !19
  %29 = add nuw nsw i64 %24, 1, !dbg !40
  %30 = icmp eq i64 %29, %22, !dbg !35
  br i1 %30, label %31, label %23, !dbg !36, !llvm.loop !41

31:                                               ; preds = %23, %19, %15, %12, %6, %4
  %32 = phi i32 [ %17, %15 ], [ %14, %12 ], [ %11, %6 ], [ %5, %4 ], [ 0, %19 ], [ 0, %23 ], !dbg !45
  ret i32 %32, !dbg !46
}

declare !dbg !47 signext i32 @other(i32 noundef signext) local_unnamed_addr #1

; Function Attrs: mustprogress nofree noinline norecurse nosync nounwind willreturn memory(none) uwtable
define internal fastcc noundef signext i32 @mix(i32 noundef signext %0) unnamed_addr #2 !dbg !48 {
  %2 = lshr i32 %0, 2, !dbg !50
  %3 = mul i32 %2, 5, !dbg !51
  %4 = add i32 %3, 24, !dbg !52
  ret i32 %4, !dbg !53
}

attributes #0 = { nounwind uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="generic-rv64"  }
attributes #1 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="generic-rv64"  }
attributes #2 = { mustprogress nofree noinline norecurse nosync nounwind willreturn memory(none) uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="generic-rv64"  }
attributes #3 = { nounwind }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4, !5, !6, !8, !9, !10, !11}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "seed.c", directory: ".", checksumkind: CSK_MD5, checksum: "6a678af80fd2e99d9f3735d58c7ed294")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{i32 1, !"wchar_size", i32 4}
!5 = !{i32 1, !"target-abi", !"lp64d"}
!6 = !{i32 6, !"riscv-isa", !7}
!7 = !{!"rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zmmul1p0"}
!8 = !{i32 8, !"PIC Level", i32 2}
!9 = !{i32 7, !"PIE Level", i32 2}
!10 = !{i32 7, !"uwtable", i32 2}
!11 = !{i32 8, !"SmallDataLimit", i32 8}
!12 = distinct !DISubprogram(name: "pick", scope: !1, file: !1, line: 3, type: !13, scopeLine: 3, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!13 = !DISubroutineType(types: !14)
!14 = !{}
!15 = !DILocation(line: 4, column: 3, scope: !12)
!16 = !DILocation(line: 4, column: 31, scope: !12)
!17 = !DILocation(line: 4, column: 24, scope: !12)
!18 = !DILocation(line: 4, column: 62, scope: !12)
!19 = !{!20, !20, i64 0}
!20 = !{!"int", !21, i64 0}
!21 = !{!"omnipotent char", !22, i64 0}
!22 = !{!"Simple C/C++ TBAA"}
!23 = !DILocation(line: 4, column: 67, scope: !12)
!24 = !DILocation(line: 4, column: 56, scope: !12)
!25 = !DILocation(line: 4, column: 49, scope: !12)
!26 = !DILocation(line: 4, column: 90, scope: !12)
!27 = !DILocation(line: 4, column: 88, scope: !12)
!28 = !DILocation(line: 4, column: 81, scope: !12)
!29 = !DILocation(line: 4, column: 117, scope: !12)
!30 = !DILocation(line: 4, column: 110, scope: !12)
!31 = !DILocation(line: 4, column: 103, scope: !12)
!32 = !DILocation(line: 4, column: 130, scope: !12)
!33 = !{i64 326}
!34 = !DILocation(line: 4, column: 171, scope: !12)
!35 = !DILocation(line: 5, column: 21, scope: !12)
!36 = !DILocation(line: 5, column: 3, scope: !12)
!37 = !DILocation(line: 5, column: 39, scope: !12)
!38 = !DILocation(line: 5, column: 31, scope: !12)
!39 = !DILocation(line: 5, column: 36, scope: !12)
!40 = !DILocation(line: 5, column: 27, scope: !12)
!41 = distinct !{!41, !36, !42, !43, !44}
!42 = !DILocation(line: 5, column: 69, scope: !12)
!43 = !{!"llvm.loop.mustprogress"}
!44 = !{!"llvm.loop.unroll.disable"}
!45 = !DILocation(line: 0, scope: !12)
!46 = !DILocation(line: 7, column: 1, scope: !12)
!47 = !DISubprogram(name: "other", scope: !1, file: !1, line: 1, type: !13, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!48 = distinct !DISubprogram(name: "mix", scope: !1, file: !1, line: 2, type: !49, scopeLine: 2, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!49 = !DISubroutineType(cc: DW_CC_nocall, types: !14)
!50 = !DILocation(line: 2, column: 94, scope: !48)
!51 = !DILocation(line: 2, column: 100, scope: !48)
!52 = !DILocation(line: 2, column: 89, scope: !48)
!53 = !DILocation(line: 2, column: 73, scope: !48)
