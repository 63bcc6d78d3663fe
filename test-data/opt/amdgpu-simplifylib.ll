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
