; passes: libcalls-shrinkwrap

target triple = "x86_64-unknown-linux-gnu"
declare float @sqrtf(float)

define void @only_errno(float %x) {
  %r = call float @sqrtf(float %x)
  ret void
}

define float @keep_used(float %x) {
  %r = call float @sqrtf(float %x)
  ret float %r
}
