%T = type { i32 }
define noundef range(i8 0, 9) i8 @src(i8 noundef %x, i8 range(i8 -1, 5)) #0 {
entry:
  %a = add nsw i8 %x, %0, !dbg !3 ; a comment
  %"b c" = tail call noundef i8 @llvm.smax.i8(i8 noundef %a, i8 1) #0
  ret i8 %"b c"
}
define i8 @tgt(i8 %y, i8 %x) {
  %1 = icmp eq i8 %y, undef
  call void @llvm.assume(i1 %1)
  unreachable
}
attributes #0 = { nounwind }
