//! Arithmetic in each denormal and rounding mode, against the host's.

use swell_driver::Level;

use crate::constructs::{compile, run};

const LANES: usize = 256;

/// Runs `@f` on each pair of floats, from a kernel with these attributes that first does `prelude`.
fn apply<const WORDS: usize>(
    gpu: &str,
    attributes: &str,
    prelude: &str,
    function: &str,
    pairs: &[[u64; 2]],
) -> Vec<u64> {
    let ty = if WORDS == 1 { "float" } else { "double" };
    let text = format!(
        "{function}
        define amdgpu_kernel void @k(ptr addrspace(1) %io) {attributes} {{
          {prelude}
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          %pa = getelementptr [2 x i64], ptr addrspace(1) %io, i32 %t, i32 0
          %pb = getelementptr [2 x i64], ptr addrspace(1) %io, i32 %t, i32 1
          %a = load T, ptr addrspace(1) %pa
          %b = load T, ptr addrspace(1) %pb
          %r = call T @f(T %a, T %b)
          store T %r, ptr addrspace(1) %pa
          ret void
        }}"
    );
    let words: Vec<u32> =
        pairs.iter().flatten().flat_map(|&bits| [bits as u32, (bits >> 32) as u32]).collect();
    let code = compile(&text.replace('T', ty), gpu, Level::O1).unwrap();
    let results = run(&code, &words, pairs.len() as u32).unwrap();
    results.chunks(4).map(|row| u64::from(row[0]) | u64::from(row[1]) << 32).collect()
}

fn floats(seed: u64, exponents: std::ops::Range<u32>) -> Vec<[f32; 2]> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut float =
        || f32::from_bits(rng.u32(exponents.clone()) << 23 | rng.u32(..1 << 23) & !0 << rng.u32(..23));
    (0..LANES).map(|_| [float(), float()]).collect()
}

fn apply_to_floats(
    gpu: &str,
    attributes: &str,
    prelude: &str,
    function: &str,
    pairs: &[[f32; 2]],
) -> Vec<f32> {
    let bits: Vec<_> = pairs.iter().map(|pair| pair.map(|value| value.to_bits().into())).collect();
    apply::<1>(gpu, attributes, prelude, function, &bits)
        .into_iter()
        .map(|bits| f32::from_bits(bits as u32))
        .collect()
}

#[test]
fn small_normal_numbers_are_right_in_whatever_mode_the_kernel_sets() {
    type Host = fn(f32, f32) -> f32;
    let operations: [(&str, Host); 3] = [
        ("fdiv T %a, %b", |a, b| a / b),
        ("frem T %a, %b", |a, b| a % b),
        ("call T @llvm.sqrt(T %a)", |a, _| a.sqrt()),
    ];
    let pairs = floats(1, 1..40);
    let mode = |mode: &str| format!(r#""denormal-fp-math-f32"="{mode}""#);
    for (kernel, callee, linkage) in [
        ("preserve-sign", "dynamic", ""),
        ("preserve-sign", "ieee", ""),
        ("preserve-sign", "ieee", "internal"),
        ("preserve-sign,ieee", "preserve-sign,ieee", ""),
        ("ieee,preserve-sign", "dynamic", "internal"),
        ("ieee", "preserve-sign", ""),
        ("ieee", "dynamic", ""),
    ] {
        for ((operation, host), gpu) in operations.into_iter().zip(["gfx1100", "gfx942", "gfx1201"]) {
            let function = format!(
                "define {linkage} T @f(T %a, T %b) noinline {} {{ %r = {operation}  ret T %r }}",
                mode(callee)
            );
            for (&[a, b], actual) in
                pairs.iter().zip(apply_to_floats(gpu, &mode(kernel), "", &function, &pairs))
            {
                let may_flush = kernel != "ieee" && host(a, b).is_subnormal();
                assert!(
                    actual == host(a, b) || may_flush,
                    "{kernel} calls {callee}: {operation} of {a:e}, {b:e} is {actual:e}"
                );
            }
        }
    }
}

#[test]
fn small_doubles_are_divided_right_when_denormals_are_flushed() {
    let pairs: Vec<[u64; 2]> = floats(2, 1..250)
        .iter()
        .map(|pair| pair.map(|value| (u64::from(value.to_bits()) << 26) + (40 << 52) + 12345))
        .collect();
    let function = "define internal T @f(T %a, T %b) { %r = fdiv T %a, %b  ret T %r }";
    let results = apply::<2>("gfx1100", r#""denormal-fp-math"="preserve-sign""#, "", function, &pairs);
    for (pair, actual) in pairs.iter().zip(results) {
        assert_eq!(f64::from_bits(actual), f64::from_bits(pair[0]) / f64::from_bits(pair[1]));
    }
}

#[test]
fn an_approximate_quotient_of_doubles_minds_zeros_and_infinities() {
    let pairs = [[1.0, 0.0], [-3.0, f64::INFINITY], [f64::INFINITY, -2.0], [6.0, 4.0]];
    let function = "define internal T @f(T %a, T %b) { %r = fdiv afn T %a, %b  ret T %r }";
    let bits = pairs.repeat(LANES / pairs.len()).into_iter().map(|pair| pair.map(f64::to_bits));
    for ([a, b], actual) in
        pairs.into_iter().zip(apply::<2>("gfx1100", "", "", function, &Vec::from_iter(bits)))
    {
        assert_eq!(actual, (a / b).to_bits(), "{a} / {b}");
    }
}

#[test]
fn an_approximate_power_takes_a_negative_base() {
    let pairs = [[-2.0, 3.0], [-0.5, -2.0], [-3.0, 20.0], [4.0, 0.5]].repeat(LANES / 4);
    for (exponent, fixed) in [("%b", None), ("3.0", Some(3.0)), ("-4.0", Some(-4.0)), ("21.0", Some(21.0))] {
        let function = format!(
            "define internal T @f(T %a, T %b) {{ %r = call fast T @llvm.pow(T %a, T {exponent})  ret T %r }}"
        );
        for (&[x, y], actual) in pairs.iter().zip(apply_to_floats("gfx1100", "", "", &function, &pairs)) {
            let exact = f32::powf(x, fixed.unwrap_or(y));
            assert!((actual / exact - 1.0).abs() < 1e-5, "{x} ^ {exponent} is {exact:e}, not {actual:e}");
        }
    }
}

#[test]
fn powers_are_within_two_units_however_large() {
    let mut rng = fastrand::Rng::with_seed(3);
    let bases = floats(3, 0..255)
        .into_iter()
        .zip(floats(4, 126..128))
        .map(|(any, near)| if rng.bool() { any[0] } else { near[0] });
    let mut pairs: Vec<[f32; 2]> =
        bases.zip(-128..).map(|(x, scale)| [x, (scale as f32 + 0.3) / x.log2()]).collect();
    pairs[..8].copy_from_slice(&[
        [-2.0, 3.0],
        [-2.0, 0.5],
        [0.0, -1.0],
        [1.0, f32::NAN],
        [f32::NAN, 0.0],
        [2.0, 1e30],
        [0.5, f32::INFINITY],
        [1.0, 1e30],
    ]);
    let function = "define internal T @f(T %a, T %b) { %r = call T @llvm.pow(T %a, T %b)  ret T %r }";
    for (&[x, y], actual) in pairs.iter().zip(apply_to_floats("gfx1100", "", "", function, &pairs)) {
        let exact = f64::from(x).powf(y.into()) as f32;
        assert!(
            actual.to_bits().abs_diff(exact.to_bits()) <= 2 || exact.is_nan() && actual.is_nan(),
            "{x:e} ^ {y:e} is {exact:e}, not {actual:e}"
        );
    }
}

#[test]
fn constrained_operations_round_as_the_mode_says() {
    // On these operands a double is exact, or near enough to lie between the same floats.
    type Host = fn(f64, f64) -> f64;
    let operations: [(&str, Host); 5] = [
        ("fadd(T %a, T %b", |a, b| a + b),
        ("fmul(T %a, T %b", |a, b| a * b),
        ("fdiv(T %a, T %b", |a, b| a / b),
        ("sqrt(T %a", |a, _| a.sqrt()),
        ("fsub(T %a, T %b", |a, b| a - b),
    ];
    let mut pairs = floats(5, 120..135);
    pairs[..3].copy_from_slice(&[[6.0, 3.0], [9.0, 9.0], [49.0, 7.0]]);
    for (mode, gpu) in ["gfx1100", "gfx1030", "gfx942", "gfx1201"].into_iter().enumerate() {
        for (operation, host) in operations {
            let function = format!(
                r#"define internal T @f(T %a, T %b) strictfp {{
                  %r = call T @llvm.experimental.constrained.{operation}, metadata !"round.dynamic", metadata !"fpexcept.ignore")
                  ret T %r
                }}"#
            );
            let prelude = format!("call void @llvm.set.rounding(i32 {mode})");
            for (&[a, b], actual) in
                pairs.iter().zip(apply_to_floats(gpu, "strictfp", &prelude, &function, &pairs))
            {
                let exact = host(a.into(), b.into());
                let nearest = exact as f32;
                let down = if f64::from(nearest) > exact { nearest.next_down() } else { nearest };
                let up = if f64::from(nearest) < exact { nearest.next_up() } else { nearest };
                let expected = [if exact < 0.0 { up } else { down }, nearest, up, down][mode];
                assert_eq!(actual, expected, "{operation} of {a:e}, {b:e} in mode {mode}");
            }
        }
    }
}
