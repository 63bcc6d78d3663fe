k:
	s_load_b64 s[0:1], s[0:1], 0x0
	v_lshlrev_b32_e32 v1, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_b32 v2, v1, s[0:1]
	s_waitcnt vmcnt(0)
	v_and_b32_e32 v2, 0xff, v2
	s_mov_b32 s2, 0
	s_delay_alu instid0(VALU_DEP_1)
	v_lshl_add_u32 v2, v2, 2, s2
	scratch_store_b32 v2, v0, off dlc
	scratch_load_b32 v0, v2, off glc dlc
	s_waitcnt vmcnt(0)
	global_store_b32 v1, v0, s[0:1]
	s_endpgm
