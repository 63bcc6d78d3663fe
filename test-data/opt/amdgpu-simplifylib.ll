; passes: amdgpu-simplifylib

declare float @_Z3powff(float, float)

define float @square(float %x) {
  %r = call float @_Z3powff(float %x, float 2.0)
  ret float %r
}

; Two products round twice.
define float @keep_exact_cube(float %x) {
  %r = call float @_Z3powff(float %x, float 3.0)
  ret float %r
}

declare float @_Z5rootnfi(float, i32)
declare float @_Z4powrff(float, float)
declare float @_Z5ldexpfi(float, i32)
declare float @_Z4coshf(float)

define float @roots_and_powers(float %x, float %y, i32 %n) {
  %root = call float @_Z5rootnfi(float %x, i32 -2)
  %power = call fast float @_Z4powrff(float %root, float %y)
  %scaled = call float @_Z5ldexpfi(float %power, i32 %n)
  %one = call float @_Z4coshf(float -0.0)
  %r = fadd float %scaled, %one
  ret float %r
}

define float @keep_power_that_may_be_nan(float %x) {
  %r = call float @_Z4powrff(float %x, float 2.0)
  ret float %r
}
