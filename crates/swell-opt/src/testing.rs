//! Runs pipelines on text, for the tests of passes. The IR is verified after each pass.

use std::sync::Arc;

use expect_test::Expect;
use swell_engine::{Config, Engine};
use swell_ir::Module;
use swell_isa::Target;
use swell_pass::{Instruments, Message, Watch};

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
    let setup = Config { wants_remarks: true, ..setup("gfx1100") };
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

pub fn setup(gpu: &str) -> Config {
    let watch = Watch { verify_each: true, ..Watch::default() };
    let instruments = Some(Arc::new(Instruments::new(watch, Box::new(std::io::sink()))));
    Config { instruments, ..Config::new(Target::from_name(gpu).unwrap()) }
}

pub fn run_with(setup: Config, passes: &str, ir: &str) -> (Module, Vec<Message>) {
    let pipeline = Arc::new(crate::parse_pipeline(passes, &Default::default()).unwrap());
    let module = swell_reader::parse(ir).unwrap_or_else(|error| panic!("{error:?}"));
    swell_ir::verify(&module).unwrap();
    let mut engine = Engine::new(Config { pipeline, ..setup });
    engine.set_module(module);
    let run = engine.run();
    (run.module.clone(), run.messages)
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
