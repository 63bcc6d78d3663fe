; passes: amdgpu-unify-metadata

define void @keep_code() {
  ret void
}

!opencl.ocl.version = !{!0, !1, !0}
!opencl.used.extensions = !{!2, !3}
!0 = !{i32 1, i32 2}
!1 = !{i32 2, i32 0}
!2 = !{!"cl_khr_fp16"}
!3 = !{!"cl_khr_fp16", !"cl_khr_fp64"}
