k:
	s_load_b64 s[0:1], s[0:1], 0x0
	v_dual_mov_b32 v2, 0 :: v_dual_lshlrev_b32 v1, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_b32 v2, v2, s[0:1] offset:4000 glc dlc
	s_waitcnt vmcnt(0)
	v_and_b32_e32 v3, 31, v0
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_cmp_ne_u32_e32 vcc_lo, 0, v3
	v_cndmask_b32_e32 v2, v0, v2, vcc_lo
	s_and_saveexec_b32 s2, vcc_lo
	s_cbranch_execz .LBB4
	s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)
	v_and_b32_e32 v3, 1, v2
	v_cmp_ne_u32_e32 vcc_lo, 0, v3
	s_mov_b32 s3, 5
	s_mov_b32 s4, 0
	s_cbranch_vccz .LBB0
	s_mov_b32 s5, 5
	s_mov_b32 s4, -1
	v_mov_b32_e32 v3, v2
.LBB0:
	v_dual_mov_b32 v5, s3 :: v_dual_and_b32 v0, 1, v0
	s_mov_b32 s3, exec_lo
	s_delay_alu instid0(VALU_DEP_1)
	v_cmp_ne_u32_e32 vcc_lo, 0, v0
	s_not_b32 s6, vcc_lo
.LBB1:
	s_cmp_lg_u32 s4, 0
	v_mov_b32_e32 v0, s5
	s_mov_b32 s4, -1
	s_cbranch_scc1 .LBB5
	s_mov_b32 s4, s6
.LBB2:
	v_readfirstlane_b32 s5, v2
	s_and_saveexec_b32 s4, s4
	s_cbranch_execz .LBB3
	v_add_nc_u32_e32 v5, -1, v5
	v_readfirstlane_b32 s5, v2
.LBB3:
	s_mov_b32 exec_lo, s4
	s_delay_alu instid0(VALU_DEP_2)
	v_cmp_ge_i32_e32 vcc_lo, 0, v5
	v_dual_mov_b32 v2, s5 :: v_dual_add_nc_u32 v5, -1, v5
	s_mov_b32 s4, 0
	s_and_not1_b32 exec_lo, exec_lo, vcc_lo
	s_cbranch_execnz .LBB1
.LBB4:
	s_mov_b32 exec_lo, s2
	global_store_b32 v1, v2, s[0:1]
	s_endpgm
.LBB5:
	v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v5, v0
	s_branch .LBB2
