k:
	s_load_b64 s[0:1], s[0:1], 0x0
	s_waitcnt lgkmcnt(0)
	s_load_b32 s2, s[0:1], 0x800
	v_dual_mov_b32 v3, 0 :: v_dual_lshlrev_b32 v2, 2, v0
	global_load_b32 v4, v2, s[0:1]
	s_mov_b32 s3, exec_lo
	s_waitcnt lgkmcnt(0)
	v_mov_b32_e32 v1, s2
.LBB0:
	s_waitcnt vmcnt(0)
	v_max_u32_e32 v0, v1, v4
	global_atomic_cmpswap_b32 v0, v3, v[0:1], s[0:1] offset:2048 glc
	s_waitcnt vmcnt(0)
	v_cmp_eq_u32_e32 vcc_lo, v0, v1
	s_and_not1_b32 exec_lo, exec_lo, vcc_lo
	s_delay_alu instid0(SALU_CYCLE_1)
	v_mov_b32_e32 v1, v0
	s_cbranch_execnz .LBB0
	s_or_b32 exec_lo, exec_lo, s3
	global_load_b32 v1, v2, s[0:1] offset:1024
	s_mov_b32 s2, exec_lo
.LBB1:
	s_waitcnt vmcnt(0)
	v_and_b32_e32 v0, v1, v4
	s_delay_alu instid0(VALU_DEP_1)
	v_not_b32_e32 v0, v0
	global_atomic_cmpswap_b32 v0, v2, v[0:1], s[0:1] offset:1024 glc
	s_waitcnt vmcnt(0)
	buffer_gl1_inv
	buffer_gl0_inv
	v_cmp_eq_u32_e32 vcc_lo, v0, v1
	s_and_not1_b32 exec_lo, exec_lo, vcc_lo
	s_delay_alu instid0(SALU_CYCLE_1)
	v_mov_b32_e32 v1, v0
	s_cbranch_execnz .LBB1
	s_or_b32 exec_lo, exec_lo, s2
	global_store_b32 v2, v0, s[0:1]
	s_endpgm
