; passes: no-op-module,cgscc(no-op-cgscc),function(no-op-function,loop(no-op-loop),verify,require<domtree>,require<postdomtree>,require<loops>,require<cycles>,require<uniformity>,require<scalar-evolution>,print)

define void @keep_loop(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
