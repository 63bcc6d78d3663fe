fold:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_or_saveexec_b32 s46, -1
	scratch_store_b32 off, v40, s32
	s_mov_b32 exec_lo, s46
	scratch_store_b32 off, v41, s32 offset:4
	v_writelane_b32 v40, s33, 0
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_writelane_b32 v40, s35, 1
	v_writelane_b32 v40, s36, 2
	s_delay_alu instid0(VALU_DEP_1)
	v_writelane_b32 v40, s37, 3
	s_mov_b32 s33, s32
	s_add_i32 s32, s32, 16
	v_cmp_ne_u32_e32 vcc_lo, 0, v1
	v_mov_b32_e32 v41, v0
	s_and_saveexec_b32 s35, vcc_lo
	s_mov_b64 s[36:37], s[30:31]
	s_cbranch_execz .LBB0
	v_add_nc_u32_e32 v1, -1, v1
	s_getpc_b64 s[0:1]
	s_add_u32 s0, s0, fold@rel32@lo+4
	s_addc_u32 s1, s1, fold@rel32@hi+12
	v_mov_b32_e32 v41, v0
	v_lshrrev_b32_e32 v0, 1, v0
	s_mov_b64 s[36:37], s[30:31]
	s_swappc_b64 s[30:31], s[0:1]
	s_delay_alu instid0(VALU_DEP_1)
	v_sub_nc_u32_e32 v41, v41, v0
.LBB0:
	s_mov_b32 exec_lo, s35
	s_mov_b64 s[30:31], s[36:37]
	s_delay_alu instid0(VALU_DEP_1)
	v_mov_b32_e32 v0, v41
	s_mov_b32 s32, s33
	v_readlane_b32 s33, v40, 0
	v_readlane_b32 s35, v40, 1
	v_readlane_b32 s36, v40, 2
	v_readlane_b32 s37, v40, 3
	scratch_load_b32 v41, off, s32 offset:4
	s_or_saveexec_b32 s46, -1
	scratch_load_b32 v40, off, s32
	s_mov_b32 exec_lo, s46
	s_waitcnt vmcnt(0)
	s_setpc_b64 s[30:31]
k:
	s_mov_b32 s32, 0
	s_load_b64 s[36:37], s[0:1], 0x0
	v_lshlrev_b32_e32 v40, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_b32 v41, v40, s[36:37]
	s_waitcnt vmcnt(0)
	v_dual_mov_b32 v0, v41 :: v_dual_and_b32 v1, 3, v41
	s_getpc_b64 s[0:1]
	s_add_u32 s0, s0, fold@rel32@lo+4
	s_addc_u32 s1, s1, fold@rel32@hi+12
	s_swappc_b64 s[30:31], s[0:1]
	v_sub_nc_u32_e32 v0, v0, v41
	global_store_b32 v40, v0, s[36:37]
	s_endpgm
