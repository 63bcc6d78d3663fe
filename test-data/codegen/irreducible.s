k:
	s_load_b64 s[0:1], s[0:1], 0x0
	v_lshlrev_b32_e32 v1, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_b32 v2, v1, s[0:1]
	s_waitcnt vmcnt(0)
	v_and_b32_e32 v3, 1, v2
	s_delay_alu instid0(VALU_DEP_1)
	v_cmp_ne_u32_e32 vcc_lo, 0, v3
	s_mov_b32 s2, 0
	s_and_saveexec_b32 s3, vcc_lo
	s_and_b32 s2, exec_lo, -1
	s_mov_b32 exec_lo, s3
	s_mov_b32 s3, exec_lo
	v_mov_b32_e32 v3, 1
.LBB0:
	s_not_b32 s2, s2
	s_and_saveexec_b32 s2, s2
	s_delay_alu instid0(VALU_DEP_1)
	v_lshlrev_b32_e32 v0, 1, v3
	s_mov_b32 exec_lo, s2
	s_delay_alu instid0(VALU_DEP_1)
	v_add_nc_u32_e32 v3, 37, v0
	v_cmp_lt_u32_e32 vcc_lo, 0x107, v0
	s_mov_b32 s2, 0
	s_and_not1_b32 exec_lo, exec_lo, vcc_lo
	s_cbranch_execnz .LBB0
	s_or_b32 exec_lo, exec_lo, s3
	s_delay_alu instid0(SALU_CYCLE_1)
	v_xor_b32_e32 v0, v3, v2
	global_store_b32 v1, v0, s[0:1]
	s_endpgm
