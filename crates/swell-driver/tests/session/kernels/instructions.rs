//! Each family of instructions on each family of GPUs: the kernels of test-data/instructions must give the
//! interpreter's results on the strict emulator.
//!
//! A kernel's `; EMITS:` line has parts of mnemonics, with `|` between alternatives, which show that it still tests
//! its family. `; GPUS:` names those that have the family, if not all do. Where the interpreter lacks an
//! intrinsic, it runs a kernel `@reference` that gets the same results another way.

use std::path::Path;

use swell_driver::{Emit, Level};
use swell_emu::{Arg, Array, Launch};
use swell_isa::Target;

use super::compile;

const GPUS: &str =
    "gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1100+wave64 gfx1151 gfx1201 gfx1201+wave64";
const ROW_BYTES: usize = 512;

fn header<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key))
}

fn check(name: &str, text: &str) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut before: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(16 * ROW_BYTES).collect();
    before.resize(64 * ROW_BYTES, 0);
    let args = vec![Arg::Buffer { contents: Array::of_bytes(before.clone()), expected: None }];
    let launch = Launch { kernel: "k".into(), grid: [1; 3], block: [128, 1, 1], args, ..Launch::default() };
    let kernel = if text.contains("@reference(") { "reference" } else { "k" };
    let reference = Launch { kernel: kernel.into(), ..launch.clone() };
    let module = swell_reader::parse(text).unwrap();
    for id in header(text, "; GPUS: ").unwrap_or(GPUS).split(' ') {
        let gpu = id.strip_suffix("+wave64").map_or((id, ""), |gpu| (gpu, "+wavefrontsize64"));
        let target = Target::from_name(gpu.0).unwrap().with_features(gpu.1).unwrap();
        let result = |outcome: Result<swell_emu::Outcome, String>| {
            let outcome = outcome.unwrap_or_else(|fault| panic!("{name} on {id}: {fault}"));
            outcome.buffers.into_iter().flatten().next().unwrap()
        };
        let expected = result(swell_emu::interpret(&module, target, &reference, &Default::default()));
        assert!(expected != before, "{name} stores nothing");
        for level in [Level::O0, Level::O3] {
            let code = compile(text, gpu, level, Emit::Hsaco);
            let actual = result(swell_emu::emulate(&code, &launch, &Default::default()));
            let wrong = actual.iter().zip(&expected).position(|(ours, right)| ours != right);
            assert_eq!(
                wrong.map(|at| (at / ROW_BYTES, at % ROW_BYTES)),
                None,
                "row and byte of {name} on {id} at {level:?}"
            );
        }
        let assembly = String::from_utf8(compile(text, gpu, Level::O3, Emit::Assembly)).unwrap();
        for wanted in header(text, "; EMITS: ").unwrap().split(' ') {
            assert!(wanted.split('|').any(|part| assembly.contains(part)), "{name} on {id} has no {wanted}");
        }
    }
}

#[test]
fn each_family_gives_the_interpreters_results_on_each_gpu() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test-data/instructions");
    let prelude = std::fs::read_to_string(folder.join("prelude.inc")).unwrap();
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "ll"));
    assert!(!paths.is_empty());
    // One kernel's failure does not hide another's.
    std::thread::scope(|scope| {
        for path in &paths {
            let text = std::fs::read_to_string(path).unwrap() + &prelude;
            scope.spawn(move || check(&path.file_name().unwrap().to_string_lossy(), &text));
        }
    });
}
