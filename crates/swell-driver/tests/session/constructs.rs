//! The kernels of test-data/constructs, whose results follow from the language's rules.
//!
//! `@k` runs as four work-items on one buffer, in which each word starts as its own index. The lines `; expect:` give
//! its first words afterwards, and a line `; gpus:` may name the GPUs. `; refused:` gives part of an error instead.
//! The interpreter must agree, unless a line `; not interpreted:` says why it cannot.

use std::path::Path;

use swell_driver::{Level, Options, Session, Source};
use swell_emu::{Arg, Array, Launch};

const GPUS: [&str; 4] = ["gfx942", "gfx1030", "gfx1100", "gfx1201"];

pub fn compile(text: &str, gpu: &str, level: Level) -> Result<Vec<u8>, String> {
    let mut options = Options::default();
    (options.gpu, options.level, options.threads, options.verify) = (Some(gpu.into()), level, 1, true);
    let mut session = Session::new(options).unwrap();
    session.set_sources([Source::new("k.ll", text)]);
    session.compile().map(|build| build.output).map_err(|error| error.to_string())
}

fn launch(words: &[u32], work_items: u32) -> Launch {
    let contents = Array::of_bytes(words.iter().flat_map(|word| word.to_le_bytes()).collect());
    let args = vec![Arg::Buffer { contents, expected: None }];
    Launch { kernel: "k".into(), grid: [1; 3], block: [work_items, 1, 1], args, ..Launch::default() }
}

/// The buffer after `@k` has run on it.
pub fn run(code: &[u8], words: &[u32], work_items: u32) -> Result<Vec<u32>, String> {
    let outcome = swell_emu::emulate(code, &launch(words, work_items), &Default::default());
    Ok(words_of(outcome.map_err(|fault| fault.to_string())?))
}

fn words_of(mut outcome: swell_emu::Outcome) -> Vec<u32> {
    let bytes = outcome.buffers.remove(0).unwrap();
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn check(text: &str) -> Result<(), String> {
    let lines = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
    let number = |word: &str| {
        word.strip_prefix("0x").map_or(word.parse(), |hex| u32::from_str_radix(hex, 16)).unwrap()
    };
    let expected: Vec<u32> = lines("; expect:").flat_map(str::split_whitespace).map(number).collect();
    let gpus = lines("; gpus:").next().map_or(GPUS.to_vec(), |gpus| gpus.split_whitespace().collect());
    let words: Vec<u32> = (0..256).collect();
    for (gpu, level) in gpus.into_iter().flat_map(|gpu| [(gpu, Level::O0), (gpu, Level::O3)]) {
        let place = |what: String| format!("{gpu} at {level:?}: {what}");
        let code = compile(text, gpu, level);
        if let Some(message) = lines("; refused: ").next() {
            if code.as_ref().is_err_and(|error| error.contains(message)) {
                continue;
            }
            return Err(place(format!("the error is {:?}", code.err())));
        }
        assert!(!expected.is_empty());
        let actual = run(&code.map_err(place)?, &words, 4).map_err(place)?;
        if !actual.starts_with(&expected) {
            return Err(place(format!("\n{:x?}, not\n{expected:x?}", &actual[..expected.len()])));
        }
    }
    if expected.is_empty() || lines("; not interpreted:").next().is_some() {
        return Ok(());
    }
    let (module, target) =
        (swell_reader::parse(text).unwrap(), swell_isa::Target::from_name("gfx1201").unwrap());
    let outcome = swell_emu::interpret(&module, target, &launch(&words, 4), &Default::default());
    let actual = words_of(outcome.map_err(|fault| format!("the interpreter: {fault}"))?);
    if !actual.starts_with(&expected) {
        return Err(format!("the interpreter:\n{:x?}, not\n{expected:x?}", &actual[..expected.len()]));
    }
    Ok(())
}

#[test]
fn each_kernel_gives_what_it_expects() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test-data/constructs");
    let paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    let failure = |path: &std::path::PathBuf| {
        check(&std::fs::read_to_string(path).unwrap())
            .err()
            .map(|error| format!("{:?} on {error}\n", path.file_name().unwrap()))
    };
    let failures: String = paths.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{failures}");
}
