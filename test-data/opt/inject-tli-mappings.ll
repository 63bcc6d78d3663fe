; passes: inject-tli-mappings<Accelerate>

define float @sine(float %x) {
  %y = call float @llvm.sin.f32(float %x)
  ret float %y
}

define double @keep_double(double %x) {
  %y = call double @llvm.sin.f64(double %x)
  ret double %y
}
