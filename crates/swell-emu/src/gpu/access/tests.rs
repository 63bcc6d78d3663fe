use swell_isa::{Operand, Reg, Target};

use super::Access;
use crate::gpu::program::Registers;
use crate::gpu::wave::Wave;
use crate::memory::{
    Global, GlobalMemory, Memory, PRIVATE_APERTURE, SHARED_APERTURE, Scratch, garbage_bytes,
};
use crate::simd::Simd;

const BYTES: usize = 1024;

/// Gives the registers and memory after an access at random addresses, unless it is refused.
fn run(text: &str, seed: u64, simd: Option<Simd>) -> Option<impl PartialEq + use<>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let target = Target::from_name("gfx1100").unwrap().with_wave_size(32 << random.u8(..2));
    let instruction = swell_isa::parse(&target, text).expect(text).packet.first;
    let (mut global, mut scratch) = (GlobalMemory::default(), Scratch::new(64, BYTES as u32));
    let base = global.add("x".into(), garbage_bytes(0..BYTES, 1).collect(), true, 256);
    let mut lds: Vec<u8> = garbage_bytes(0..BYTES, 2).collect();

    let mut wave = Wave::new(target, Registers { total: 16, vgprs: 16 });
    wave.set_scalar(target.exec(), if random.bool() { u64::MAX } else { random.u64(..) });
    wave.set_scalar(Operand::sgpr(0, 2), base);
    (wave.sgprs[2], wave.sgprs[3], wave.sgprs[4]) = (random.u32(900..1100), 0x3100_4000, 8);
    let limit = if random.u8(..4) == 0 { BYTES } else { BYTES - 256 } as u64;
    let offsets = [(); 64].map(|()| random.u64(..limit));
    let masks = text.starts_with("buffer") && random.bool();
    let offsets = offsets.map(|offset| if masks && random.bool() { 1 << 31 } else { offset });
    let flat = [base, SHARED_APERTURE, PRIVATE_APERTURE]
        [random.usize(..if text.starts_with("flat") { 3 } else { 1 })];
    wave.write(Operand::vgpr(0, 1), &offsets, u64::MAX >> (64 - wave.lanes), 0);
    wave.write(Operand::vgpr(2, 2), &offsets.map(|offset| flat + offset), u64::MAX >> (64 - wave.lanes), 0);

    let (access, mut touched) = (Access::plan(&instruction).expect(text), Vec::new());
    let mut memory = Memory { global: Global::Direct(&mut global), lds: &mut lds, scratch: &mut scratch };
    match simd {
        Some(simd) => access
            .execute_whole(simd, &instruction, &mut wave, &mut memory, (&mut touched, true))
            .then_some(())?,
        None => access.execute(&instruction, &mut wave, &mut memory, &mut touched).ok()?,
    }
    let bytes = touched.iter().flat_map(|it| {
        (0..it.bytes).map(|byte| (it.place.lane, it.place.space, it.place.offset(byte).address))
    });
    let scratch = scratch.reach(u64::MAX, BYTES)?.to_vec();
    Some((
        wave.tuple(Reg::vgpr(0), 16)?.to_vec(),
        global.contents(base).to_vec(),
        lds,
        scratch,
        Vec::from_iter(bytes),
    ))
}

#[test]
fn a_whole_wave_accesses_what_its_lanes_would() {
    let accesses = "global_load_b32 v0, v0, s[0:1] offset:4; global_load_b96 v[2:4], v[2:3], off
        global_load_i8 v4, v0, s[0:1]; global_load_d16_hi_i8 v4, v0, s[0:1]; global_load_d16_b16 v4, v0, s[0:1]
        global_store_b128 v[2:3], v[4:7], off; global_store_d16_hi_b8 v0, v4, s[0:1]; flat_store_b16 v[2:3], v4
        flat_load_b64 v[4:5], v[2:3] offset:8; scratch_load_u16 v4, v0, off; scratch_store_b64 off, v[4:5], s4
        ds_load_2addr_b64 v[4:7], v0 offset0:9 offset1:2; ds_store_2addr_b32 v0, v4, v6 offset0:1 offset1:7
        ds_store_2addr_b64 v0, v[4:5], v[8:9] offset0:3; ds_load_b128 v[0:3], v0 offset:16
        buffer_load_b128 v[4:7], v0, s[0:3], s4 offen offset:4; buffer_store_b64 v[4:5], v0, s[0:3], 0 offen";
    for (text, simd) in
        accesses.split([';', '\n']).flat_map(|text| Simd::all().map(|simd| (text.trim(), simd)))
    {
        let whole = (0..16).filter_map(|seed| Some((seed, run(text, seed, Some(simd))?)));
        let compared =
            whole.map(|(seed, state)| assert!(Some(state) == run(text, seed, None), "{text}, {seed}"));
        assert!(compared.count() >= 8, "{text}");
    }
}
