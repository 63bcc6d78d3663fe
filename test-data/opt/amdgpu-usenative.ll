; passes: amdgpu-usenative<sin;prelink>

declare float @_Z3sinf(float)
declare float @_Z3cosf(float)

define float @named(float %x) {
  %r = call float @_Z3sinf(float %x)
  ret float %r
}

define float @keep_unnamed(float %x) {
  %r = call float @_Z3cosf(float %x)
  ret float %r
}
