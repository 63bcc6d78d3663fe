//! Runs pipelines on text, for the tests of passes. The IR is verified after each pass.

use expect_test::Expect;
use swell_ir::Module;
use swell_isa::Target;
use swell_pass::{Direct, Instruments, Level, Message, Setup, Watch};

/// Compares what the passes print, followed by the resulting module.
pub fn check(passes: &str, ir: &str, expected: Expect) {
    check_for("gfx1100", passes, ir, expected);
}

pub fn check_for(gpu: &str, passes: &str, ir: &str, expected: Expect) {
    let (module, messages) = run(gpu, passes, ir);
    let failed = messages.iter().any(Message::is_error);
    let text = messages_text(&messages) + &if failed { String::new() } else { module.to_string() };
    expected.assert_eq(&text);
}

/// Compares just what the passes print, remark or complain of.
pub fn check_messages(passes: &str, ir: &str, expected: Expect) {
    let setup = Setup { wants_remarks: true, ..setup("gfx1100") };
    expected.assert_eq(&messages_text(&run_with(setup, passes, ir).1));
}

pub fn check_unchanged(passes: &str, ir: &str) {
    let (before, after) = (optimize("", ir).to_string(), optimize(passes, ir).to_string());
    assert!(before == after, "`{passes}` changed\n{before}\ninto\n{after}");
}

pub fn optimize(passes: &str, ir: &str) -> Module {
    let (module, messages) = run("gfx1100", passes, ir);
    assert!(!messages.iter().any(Message::is_error), "{}", messages_text(&messages));
    module
}

pub fn run(gpu: &str, passes: &str, ir: &str) -> (Module, Vec<Message>) {
    run_with(setup(gpu), passes, ir)
}

pub fn setup(gpu: &str) -> Setup<'static> {
    let target = Target::from_name(gpu).unwrap();
    Setup { target, level: Level::O3, wants_remarks: false, instruments: None, host: &Direct }
}

pub fn run_with(setup: Setup, passes: &str, ir: &str) -> (Module, Vec<Message>) {
    let pipeline = crate::parse_pipeline(passes, &Default::default()).unwrap();
    let mut module = swell_reader::parse(ir).unwrap_or_else(|error| panic!("{error:?}"));
    swell_ir::verify(&module).unwrap();
    let instruments =
        Instruments::new(Watch { verify_each: true, ..Watch::default() }, Box::new(std::io::sink()));
    let messages = pipeline.run(&mut module, Setup { instruments: Some(&instruments), ..setup });
    (module, messages)
}

pub fn messages_text(messages: &[Message]) -> String {
    let text = |message: &Message| match message {
        Message::Error(diagnostic) => format!("error: {diagnostic}\n"),
        Message::Warning(diagnostic) => format!("warning: {diagnostic}\n"),
        Message::Remark(_, _, diagnostic) => format!("remark: {diagnostic}\n"),
        Message::Printed(text) => text.clone(),
    };
    messages.iter().map(text).collect()
}
