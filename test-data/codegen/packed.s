k:
	s_load_b64 s[0:1], s[0:1], 0x0
	v_lshlrev_b32_e32 v0, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_b32 v1, v0, s[0:1]
	s_waitcnt vmcnt(0)
	v_and_b32_e32 v1, 0x3f003f, v1
	s_delay_alu instid0(VALU_DEP_1) | instskip(SKIP_1) | instid1(VALU_DEP_1)
	v_cvt_f16_u16_e32 v2.l, v1.l
	v_cvt_f16_u16_e32 v1.l, v1.h
	v_fma_f16 v3.l, v2.l, 2.0, -v1.l
	v_fma_f16 v1.l, v1.l, 2.0, -v2.l
	s_delay_alu instid0(VALU_DEP_1)
	v_perm_b32 v1, v1, v3, 0x5040100
	global_store_b32 v0, v1, s[0:1]
	s_endpgm
