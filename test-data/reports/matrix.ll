; Two loops for gfx942: one of matrix instructions alone, and one that waits for a load before each.

define amdgpu_kernel void @fed(ptr addrspace(1) %p, <4 x half> %a, i32 %n) "amdgpu-flat-work-group-size"="256,256" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <16 x float> [ zeroinitializer, %entry ], [ %more, %loop ]
  %more = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x8f16(<4 x half> %a, <4 x half> %a, <16 x float> %sum, i32 0, i32 0, i32 0)
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  store <16 x float> %more, ptr addrspace(1) %p
  ret void
}

; Its LDS leaves room for one workgroup, so no other wave hides the load.
@all = internal addrspace(3) global [16000 x i32] poison

define amdgpu_kernel void @starved(ptr addrspace(1) %p, i32 %n) "amdgpu-flat-work-group-size"="256,256" {
entry:
  store volatile i32 0, ptr addrspace(3) @all
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi <16 x float> [ zeroinitializer, %entry ], [ %more, %loop ]
  %a = load volatile <4 x half>, ptr addrspace(1) %p
  %more = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x8f16(<4 x half> %a, <4 x half> %a, <16 x float> %sum, i32 0, i32 0, i32 0)
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done, !llvm.loop !1
done:
  store <16 x float> %more, ptr addrspace(1) %p
  ret void
}

!0 = distinct !{!0, !2}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.unroll.disable"}
