k:
	s_load_b64 s[0:1], s[0:1], 0x0
	s_waitcnt lgkmcnt(0)
	s_load_b32 s2, s[0:1], 0x800
	v_lshlrev_b32_e32 v0, 2, v0
	global_load_b32 v1, v0, s[0:1]
	s_waitcnt lgkmcnt(0)
	s_mul_i32 s3, s2, 0x3039
	s_bitcmp1_b32 s2, 0
	s_cbranch_scc0 .LBB0
	s_mul_hi_u32 s2, s3, 0x24924925
	s_sub_i32 s3, s3, s2
	s_lshr_b32 s3, s3, 1
	s_add_i32 s2, s3, s2
	s_lshr_b32 s3, s2, 2
.LBB0:
	s_waitcnt vmcnt(0)
	v_add_nc_u32_e32 v1, s3, v1
	global_store_b32 v0, v1, s[0:1]
	s_endpgm
