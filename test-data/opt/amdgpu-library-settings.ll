; passes: amdgpu-library-settings

@__oclc_ISA_version = linkonce_odr addrspace(4) constant i32 11000

define i64 @clock() {
  %version = load i32, ptr addrspace(4) @__oclc_ISA_version
  %is_old = icmp slt i32 %version, 11000
  br i1 %is_old, label %old, label %new
old:
  %time = call i64 @llvm.amdgcn.s.memrealtime()
  ret i64 %time
new:
  ret i64 1
}

define i32 @keep_other_branches() {
  br i1 true, label %yes, label %no
yes:
  ret i32 1
no:
  ret i32 0
}
