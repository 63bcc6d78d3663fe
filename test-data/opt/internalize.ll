; passes: internalize

define linkonce_odr void @instance() {
  ret void
}

define linkonce_odr amdgpu_kernel void @keep_kernel() {
  call void @instance()
  ret void
}

define void @keep_external() {
  ret void
}
