use super::*;

fn run(name: &str, sources: [u64; 3], flag: bool, mode: Mode) -> (u64, bool) {
    Operation::named(name).expect(name).run_once(&mut Lanes::default(), sources, flag, mode)
}

#[track_caller]
fn check(name: &str, sources: [u64; 3], expected: u64) {
    assert_eq!(run(name, sources, false, Mode::STANDARD).0, expected, "{name}");
}

#[test]
fn sources_take_their_types_from_the_mnemonic() {
    check("mad_i32_i24", [0xff_ffff, 5, 2], -3i32 as u32 as u64);
    check("mul_hi_u32", [0xffff_ffff, 0xffff_ffff, 0], 0xffff_fffe);
    check("ashrrev_i16", [17, 0x8000, 0], 0xc000);
    check("lshlrev_b64", [33, 1, 0], 1 << 33);
    check("bfe_i32", [0x0f00, 8, 4], 0xffff_ffff);
    check("cls_i32", [0xffff_0000, 0, 0], 16);
    check("perm_b32", [0x8877_6655, 0x4433_2211, 0x0c0b_0400], 0x00ff_5511);
    check("cvt_pk_i16_i32", [70_000, 0xffff_ffff, 0], 0xffff_7fff);
}

#[test]
fn conversions_saturate_and_turn_nan_into_zero() {
    check("cvt_u32_f32", [(-3f32).to_bits().into(), 0, 0], 0);
    check("cvt_i32_f64", [1e30f64.to_bits(), 0, 0], 0x7fff_ffff);
    check("cvt_i16_f16", [0x7e00, 0, 0], 0);
    check("cvt_pk_rtz_f16_f32", [1e9f32.to_bits().into(), 1.9999f32.to_bits().into(), 0], 0x3fff_7bff);
}

#[test]
fn a_signalling_nan_wins_a_maximum_only_in_ieee_mode() {
    check("max_f32", [0x7f80_0001, 0x3f80_0000, 0], 0x7fc0_0001);
    assert_eq!(run("max_f32", [0x7f80_0001, 0x3f80_0000, 0], false, Mode(0xf0)).0, 0x3f80_0000);
}

#[test]
fn denormals_follow_the_mode_of_their_format() {
    assert_eq!(run("add_f32", [1, 1, 0], false, Mode(0xc0)).0, 0);
    assert_eq!(run("add_f16", [1, 1, 0], false, Mode(0xc0)).0, 2);
    check("rcp_f32", [0x0040_0000, 0, 0], 0x7f80_0000);
}

/// The sequence that AMD's manual gives for division, with `refinements` of the reciprocal.
fn divide(suffix: &str, format: Format, refinements: usize, numerator: u64, denominator: u64) -> u64 {
    let op = |name: &str, sources, flag| run(&format!("{name}_{suffix}"), sources, flag, Mode::STANDARD);
    let fma = |a, b, c| op("fma", [a, b, c], false).0;
    let d = op("div_scale", [denominator, denominator, numerator], false).0;
    let (n, scaled) = op("div_scale", [numerator, denominator, numerator], false);
    let (minus_d, one) = (d ^ format.sign_bit(), format.narrow(1.0, Rounding::Zero));
    let reciprocal =
        (0..refinements).fold(op("rcp", [d, 0, 0], false).0, |r, _| fma(fma(minus_d, r, one), r, r));
    let mut quotient = op("mul", [n, reciprocal, 0], false).0;
    if format == float::F32 {
        quotient = fma(fma(minus_d, quotient, n), reciprocal, quotient);
    }
    let quotient = op("div_fmas", [fma(minus_d, quotient, n), reciprocal, quotient], scaled).0;
    op("div_fixup", [quotient, denominator, numerator], false).0
}

#[test]
fn the_division_sequence_rounds_correctly_over_the_whole_range() {
    let mut random = fastrand::Rng::with_seed(2);
    for (suffix, format, refinements) in [("f32", float::F32, 1), ("f64", float::F64, 2)] {
        for _ in 0..1500 {
            let top = 2 * format.bias() as u64;
            let [n, d] = [(); 2].map(|()| {
                let exponent = random.choice([0, 1, 20, top - 1, top, top / 2]).filter(|_| random.bool());
                exponent.unwrap_or_else(|| random.u64(..=top)) << format.fraction_bits
                    | random.u64(..1 << format.fraction_bits)
            });
            let expected = format.narrow(format.widen(n) / format.widen(d), Rounding::NearestEven);
            assert_eq!(divide(suffix, format, refinements, n, d), expected, "{n:#x} / {d:#x}");
        }
    }
}
