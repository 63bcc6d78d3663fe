k:
	s_load_b64 s[0:1], s[0:1], 0x0
	v_lshlrev_b32_e32 v0, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_b32 v1, v0, s[0:1]
	s_mov_b32 s2, exec_lo
	s_mov_b32 s3, -1
	s_mov_b32 s4, 0
	s_mov_b32 s5, 0
.LBB0:
	s_add_i32 s4, s4, 3
	s_waitcnt vmcnt(0)
	v_dual_mov_b32 v3, s4 :: v_dual_and_b32 v2, 3, v1
	v_lshrrev_b32_e32 v1, 1, v1
	s_and_not1_b32 s6, s6, exec_lo
	s_and_b32 s7, exec_lo, s3
	s_delay_alu instid0(VALU_DEP_2)
	v_cmp_eq_u32_e32 vcc_lo, 0, v2
	s_or_b32 s6, s6, s7
	s_and_not1_b32 exec_lo, exec_lo, vcc_lo
	s_mov_b32 s44, s3
	s_mov_b32 s3, s5
	s_mov_b32 s5, s44
	s_cbranch_execnz .LBB0
	s_or_b32 exec_lo, exec_lo, s2
	s_delay_alu instid0(SALU_CYCLE_1)
	v_cndmask_b32_e64 v1, v1, v3, s6
	global_store_b32 v0, v1, s[0:1]
	s_endpgm
