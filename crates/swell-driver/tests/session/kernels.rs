//! The kernels of test-data/codegen. Each reads and writes one buffer of random words.
//!
//! `NAME.s` is its assembly for gfx1100, and its results must be the interpreter's on every family.

mod instructions;

use std::path::Path;

use expect_test::expect_file;
use swell_driver::{Emit, Level, Options, Session, Source};
use swell_emu::{Arg, Array, Launch};
use swell_isa::Target;

const GPUS: [(&str, &str); 8] = [
    ("gfx1100", ""),
    ("gfx1100", "+wavefrontsize64"),
    ("gfx1201", ""),
    ("gfx1010", ""),
    ("gfx900", ""),
    ("gfx908", ""),
    ("gfx90a", ""),
    ("gfx942", ""),
];

fn compile(text: &str, (gpu, features): (&str, &str), level: Level, emit: Emit) -> Vec<u8> {
    let mut options = Options::default();
    (options.gpu, options.features, options.level) = (Some(gpu.into()), features.into(), level);
    (options.emit, options.threads, options.verify) = (emit, 1, true);
    let mut session = Session::new(options).unwrap();
    session.set_sources([Source::new("k.ll", text)]);
    session.compile().unwrap_or_else(|error| panic!("{gpu}: {error}")).output
}

fn for_each_kernel(check: impl Fn(&Path, &str)) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test-data/codegen");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let kernels: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "ll")).collect();
    assert!(!kernels.is_empty());
    kernels.iter().for_each(|path| check(path, &std::fs::read_to_string(path).unwrap()));
}

#[test]
fn assembly_is_as_recorded() {
    for_each_kernel(|path, text| {
        let assembly = String::from_utf8(compile(text, GPUS[0], Level::O3, Emit::Assembly)).unwrap();
        let code = assembly.lines().take_while(|line| !line.contains(".rodata"));
        let is_shown = |line: &&str| line.ends_with(':') || !line.is_empty() && !line.trim().starts_with('.');
        let shown: String = code.filter(is_shown).flat_map(|line| [line, "\n"]).collect();
        expect_file![path.with_extension("s")].assert_eq(&shown);
    });
}

/// Runs `@k` on a buffer of 4 KiB of random bytes, with 128 work-items.
pub fn check_against_interpreter(name: &str, text: &str, gpus: &[(&str, &str)]) {
    let mut random = fastrand::Rng::with_seed(1);
    let contents = Array::of_bytes(std::iter::repeat_with(|| random.u8(..)).take(4096).collect());
    let args = vec![Arg::Buffer { contents, expected: None }];
    let launch = Launch { kernel: "k".into(), grid: [1; 3], block: [128, 1, 1], args, ..Launch::default() };
    let module = swell_reader::parse(text).unwrap();
    for &gpu in gpus {
        let target = Target::from_name(gpu.0).unwrap().with_features(gpu.1).unwrap();
        let expected = swell_emu::interpret(&module, target, &launch, &Default::default());
        let expected = expected.unwrap_or_else(|fault| panic!("{name}: {fault}")).buffers;
        for level in [Level::O0, Level::O3] {
            let place = format!("{name} on {gpu:?} at {level:?}");
            let outcome =
                swell_emu::emulate(&compile(text, gpu, level, Emit::Hsaco), &launch, &Default::default());
            assert!(
                outcome.unwrap_or_else(|fault| panic!("{place}: {fault}")).buffers == expected,
                "{place}"
            );
        }
    }
}

#[test]
fn results_are_the_interpreters() {
    for_each_kernel(|path, text| check_against_interpreter(&path.display().to_string(), text, &GPUS));
}
