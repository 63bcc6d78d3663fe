; passes: openmp-opt-cgscc

declare i32 @omp_get_level()
declare double @omp_get_wtime()

define i32 @twice() {
  %a = call i32 @omp_get_level()
  %b = call i32 @omp_get_level()
  %r = add i32 %a, %b
  ret i32 %r
}

define double @keep_clock() {
  %a = call double @omp_get_wtime()
  %b = call double @omp_get_wtime()
  %r = fsub double %b, %a
  ret double %r
}
