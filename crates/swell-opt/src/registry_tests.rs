//! Runs the files of `test-data/opt`, and keeps them and the manual in step with the registry.
//!
//! A file's first line names its pipeline. What that prints and leaves is kept beside it, as `.out`.
//! Functions named `keep_*` must come out as they went in, and are left out of that.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use expect_test::expect_file;
use swell_engine::Config;
use swell_ir::{FunctionPrinter, Module, Name};

use crate::PASSES;
use crate::testing::{messages_text, optimize, run_with, setup};

struct Case {
    path: PathBuf,
    passes: String,
    ir: String,
}

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn cases() -> Vec<Case> {
    let paths =
        std::fs::read_dir(workspace().join("test-data/opt")).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        let ir = std::fs::read_to_string(&path).unwrap();
        let passes = ir.lines().next().and_then(|line| line.strip_prefix("; passes: "));
        Case { passes: passes.unwrap_or_else(|| panic!("{path:?} names no passes")).into(), path, ir }
    };
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "ll")).map(read).collect()
}

impl Case {
    fn check(&self) {
        let input = optimize("", &self.ir);
        let (mut output, messages) =
            run_with(Config { wants_remarks: true, ..setup("gfx1100") }, &self.passes, &self.ir);
        assert!(!messages.is_empty() || output != input, "nothing happens");
        let text = |module: &Module, name: &Name| {
            let function = module.functions.get(name)?;
            let printer =
                FunctionPrinter::new(&function.header, function.body.as_ref()?, function.source.as_deref());
            Some((printer.to_string(), function.header.clone()))
        };
        let kept: Vec<&Name> = input.functions.keys().filter(|name| name.starts_with("keep_")).collect();
        assert!(!kept.is_empty(), "there is no function to leave alone");
        for name in kept {
            let (before, after) = (text(&input, name), text(&output, name));
            assert!(before == after, "`{name}` became\n{}", after.map(|it| it.0).unwrap_or_default());
            output.functions.shift_remove(name);
        }
        expect_file![self.path.with_extension("out")]
            .assert_eq(&format!("{}{output}", messages_text(&messages)));
    }
}

#[test]
fn each_file_gives_its_output() {
    let fails = |case: &Case| {
        std::panic::catch_unwind(|| case.check()).inspect_err(|_| println!("in {:?}", case.path)).is_err()
    };
    let failed: Vec<String> = cases().into_iter().filter(fails).map(|case| case.passes).collect();
    assert!(failed.is_empty(), "{failed:?}");
}

#[test]
fn each_pass_has_a_file() {
    let cases = cases();
    let named: Vec<&str> = cases.iter().flat_map(|case| case.passes.split([',', '(', ')'])).collect();
    let is_named = |name: &str| {
        named
            .iter()
            .filter_map(|word| word.strip_prefix(name))
            .any(|rest| rest.is_empty() || rest.starts_with('<'))
    };
    let names = PASSES.iter().flat_map(|topic| topic.1).map(|pass| pass.name);
    let untested: Vec<&str> = names.filter(|name| !is_named(name)).collect();
    assert!(untested.is_empty(), "no file in test-data/opt runs {untested:?}");
}

#[test]
fn the_manual_lists_every_pass() {
    const LAST_WRITTEN_LINE: &str =
        "<!-- The rest is generated from the registry: UPDATE_EXPECT=1 cargo xtask test -->\n";
    let path = workspace().join("docs/passes.md");
    let mut text = std::fs::read_to_string(&path).unwrap();
    text.truncate(text.find(LAST_WRITTEN_LINE).unwrap() + LAST_WRITTEN_LINE.len());
    for (topic, passes) in PASSES {
        writeln!(
            text,
            "\n## {topic}\n\n| Pass | Runs on | What it does | What it leaves out |\n|---|---|---|---|"
        )
        .unwrap();
        for pass in *passes {
            assert!(!pass.description.is_empty(), "`{}` has no description", pass.name);
            writeln!(
                text,
                "| `{}` | {} | {} | {} |",
                pass.name,
                pass.run.scope(),
                pass.description,
                pass.omissions
            )
            .unwrap();
        }
    }
    expect_file![path].assert_eq(&text);
}
