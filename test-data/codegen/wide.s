k:
	s_load_b64 s[0:1], s[0:1], 0x0
	v_lshlrev_b32_e32 v12, 3, v0
	s_waitcnt lgkmcnt(0)
	global_load_b64 v[1:2], v12, s[0:1]
	s_waitcnt vmcnt(0)
	v_ashrrev_i64 v[3:4], v0, v[1:2]
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_mad_u64_u32 v[5:6], null, v3, 0x4c957f2d, 0
	v_mad_u64_u32 v[8:9], null, 0x5851f42d, v3, v[6:7]
	v_sub_co_u32 v0, s2, v1, v5
	s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_mad_u64_u32 v[10:11], null, 0x4c957f2d, v4, v[8:9]
	v_mov_b32_e32 v6, v10
	s_delay_alu instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(VALU_DEP_1)
	v_cmp_lt_i64_e32 vcc_lo, v[5:6], v[1:2]
	v_sub_co_ci_u32_e64 v1, null, v2, v10, s2
	v_dual_cndmask_b32 v0, v5, v0 :: v_dual_cndmask_b32 v1, v10, v1
	global_store_b64 v12, v[0:1], s[0:1]
	s_endpgm
