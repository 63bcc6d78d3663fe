//! Builds and runs a kernel in which each lane computes one word.

use swell_driver::{Emit, Error, Level, Options, Session, Source};
use swell_emu::{Arg, Array, Launch};
use swell_isa::Target;

pub const LANES: u32 = 64;
pub const GPUS: [&str; 4] = ["gfx1100", "gfx942", "gfx1010", "gfx1201"];

/// A kernel in which `body` computes `%result` from the lane's `%id` and the uniform `%seed`.
pub fn kernel(attributes: &str, body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %seed = call i32 @llvm.amdgcn.workgroup.id.x()
          {body}
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %result, ptr addrspace(1) %place
          ret void
        }}\n"
    )
}

pub fn launch() -> Launch {
    Launch {
        kernel: "k".into(),
        grid: [1; 3],
        block: [LANES, 1, 1],
        args: vec![Arg::Buffer { contents: Array::of_bytes(vec![0; 4 * LANES as usize]), expected: None }],
        ..Launch::default()
    }
}

pub fn results(outcome: swell_emu::Outcome) -> Vec<u32> {
    outcome.buffers[0]
        .as_ref()
        .unwrap()
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u32::from_le_bytes(bytes))
        .collect()
}

pub fn compile(text: &str, gpu: &str, level: Level) -> Result<Vec<u8>, Error> {
    compile_to(Emit::Hsaco, text, gpu, level)
}

pub fn compile_to(emit: Emit, text: &str, gpu: &str, level: Level) -> Result<Vec<u8>, Error> {
    let mut options = Options::default();
    options.emit = emit;
    (options.gpu, options.level, options.threads) = (Some(gpu.into()), level, 1);
    options.verify = true;
    let mut session = Session::new(options)?;
    session.set_sources([Source::new("k.ll", text)]);
    Ok(session.compile()?.output)
}

#[track_caller]
pub fn check_against(text: &str, expected: impl Fn(Target) -> Vec<u32>) {
    check_on(&GPUS, text, expected);
}

/// `expected` gives each lane's result from its id.
#[track_caller]
pub fn check_lanes(gpus: &[&str], text: &str, expected: impl Fn(u32) -> u32) {
    check_on(gpus, text, |_| (0..LANES).map(&expected).collect());
}

#[track_caller]
fn check_on(gpus: &[&str], text: &str, expected: impl Fn(Target) -> Vec<u32>) {
    for (gpu, level) in gpus.iter().flat_map(|&gpu| [(gpu, Level::O0), (gpu, Level::O3)]) {
        let code = compile(text, gpu, level).unwrap_or_else(|error| panic!("{error}"));
        let outcome = swell_emu::emulate(&code, &launch(), &Default::default());
        let actual = results(outcome.unwrap_or_else(|fault| panic!("{gpu} {level:?}: {fault}")));
        assert_eq!(actual, expected(Target::from_name(gpu).unwrap()), "{gpu} {level:?}");
    }
}

#[track_caller]
pub fn check(text: &str) {
    let module = swell_reader::parse(text).unwrap();
    check_against(text, |target| {
        results(swell_emu::interpret(&module, target, &launch(), &Default::default()).unwrap())
    });
}
