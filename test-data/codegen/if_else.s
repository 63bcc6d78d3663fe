k:
	s_load_b64 s[0:1], s[0:1], 0x0
	v_lshlrev_b32_e32 v1, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_b32 v2, v1, s[0:1]
	s_waitcnt vmcnt(0)
	v_cmp_gt_i32_e32 vcc_lo, 0, v2
	s_and_saveexec_b32 s2, vcc_lo
	s_cbranch_execz .LBB0
	global_load_b32 v2, v1, s[0:1] offset:1024
.LBB0:
	s_and_not1_saveexec_b32 s3, s2
	s_cbranch_execz .LBB1
	global_store_b32 v1, v0, s[0:1] offset:1024
	s_waitcnt vmcnt(0)
	v_mov_b32_e32 v2, 5
.LBB1:
	s_mov_b32 exec_lo, s2
	s_waitcnt vmcnt(0)
	global_store_b32 v1, v2, s[0:1]
	s_endpgm
