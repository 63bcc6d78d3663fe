//! What the project was founded on: LLVM's pipelines in their order, the code generator's scopes, divergence
//! lowering on MIR, and a program run at each change of the IR. The files are in test-data/pipelines and
//! test-data/mir.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use expect_test::{expect, expect_file};

use crate::Folder;

fn test_data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test-data").join(name)
}

/// What a command that succeeds says of a file of test-data.
fn output(command: &str, file: &Path) -> String {
    let folder = Folder::new();
    let name = file.file_name().unwrap().to_str().unwrap();
    std::fs::copy(file, folder.path(name)).unwrap();
    let said = folder.run(&format!("{command} {name}"));
    said.strip_suffix("exit 0\n").expect(&said).into()
}

/// The passes that run, in order.
fn passes(flags: &str) -> Vec<String> {
    let trace =
        output(&format!("opt -debug-pass-manager -disable-output {flags}"), &test_data("pipelines/loop.ll"));
    let runs = trace.lines().filter_map(|line| line.strip_prefix("Running pass: ")?.split_once(" on "));
    runs.map(|(pass, _)| pass.trim_end_matches("Pass").into()).collect()
}

#[test]
fn each_pipeline_runs_its_passes_in_order() {
    for (pipeline, levels) in [("default", "O0 O1 O2 O3 Os Oz"), ("lto", "O2 O3 Os Oz")] {
        let mut listing = String::new();
        for level in levels.split(' ') {
            listing += &format!("{pipeline}<{level}>\n");
            for line in passes(&format!("-passes={pipeline}<{level}>")).chunks(6) {
                listing += &format!("  {}\n", line.join(" "));
            }
        }
        expect_file![test_data(&format!("pipelines/{pipeline}.out"))].assert_eq(&listing);
    }
}

#[test]
fn an_extension_point_adds_its_pass_and_moves_no_other() {
    let (plain, mut places) = (passes("-passes=lto<O3>"), String::new());
    for point in ["vectorizer-start", "vectorizer-end", "peephole"] {
        let mut extended = passes(&format!("-passes=lto<O3> -passes-ep-{point}=no-op-function"));
        for pair in extended.windows(2).filter(|pair| pair[1] == "NoOpFunction") {
            places += &format!("{point} after {}\n", pair[0]);
        }
        extended.retain(|pass| pass != "NoOpFunction");
        assert_eq!(extended, plain);
    }
    expect_file![test_data("pipelines/extension-points.out")].assert_eq(&places);
}

#[test]
fn the_code_generator_nests_its_scopes() {
    // Each scope or pass, and the lowest level that has it. Others may come between them.
    let expected = [
        ("  ModulePass Manager", 0),
        ("    FunctionPass Manager", 0),
        ("      Loop Pass Manager", 1),
        ("    Call Graph SCC Pass Manager", 0),
        ("      FunctionPass Manager", 0),
        ("        GPU Load and Store Vectorizer", 1),
        ("        Region Pass Manager", 0),
        ("          Structurize control flow", 0),
    ];
    for level in 0..=3 {
        let structure =
            output(&format!("llc -O{level} -debug-pass=Structure -o out.s"), &test_data("pipelines/loop.ll"));
        let mut lines = structure.lines();
        for (wanted, lowest) in expected {
            if level >= lowest {
                assert!(lines.any(|line| line == wanted), "-O{level} lacks `{wanted}`:\n{structure}");
            } else {
                assert!(!structure.contains(wanted.trim()), "-O{level} has `{wanted}`:\n{structure}");
            }
        }
    }
}

/// Each `NAME.out` has the body that `llc-19` makes of `NAME.mir`.
#[test]
fn divergent_bools_become_lane_masks() {
    let lower = "llc -global-isel -mcpu=gfx1010 -run-pass=amdgpu-global-isel-divergence-lowering -verify-machineinstrs -o -";
    for name in ["diamond", "diamond.wave64", "parity", "uniform"] {
        let features = if name.ends_with("wave64") { " -mattr=+wavefrontsize64" } else { "" };
        let lowered = output(&format!("{lower}{features}"), &test_data(&format!("mir/{name}.mir")));
        let expected = std::fs::read_to_string(test_data(&format!("mir/{name}.out"))).unwrap();
        let body = lowered
            .lines()
            .skip_while(|line| !line.starts_with("body:"))
            .filter(|line| !line.trim().is_empty());
        assert_eq!(Vec::from_iter(body), Vec::from_iter(expected.lines()), "{name}");
    }
}

#[test]
fn a_program_runs_at_the_start_and_after_each_change() {
    let folder = Folder::new();
    std::fs::copy(test_data("pipelines/changes.ll"), folder.path("in.ll")).unwrap();
    folder.write("show", "#!/bin/sh\necho \"$2:\" $(grep -o -e '@[a-z]*(' -e 'ret .*' \"$1\") >>log\n");
    std::fs::set_permissions(folder.path("show"), PermissionsExt::from_mode(0o755)).unwrap();
    for filter in
        ["", " -filter-print-funcs=twice", " -filter-passes=sroa", " -filter-passes=sroa -print-module-scope"]
    {
        let flags = "-passes=sroa,instsimplify,instsimplify -exec-on-ir-change=./show";
        assert_eq!(folder.run(&format!("opt in.ll -disable-output {flags}{filter}")), "exit 0\n");
    }
    expect![[r#"
        Initial IR: @slot( ret i32 %y @twice( ret i32 %y
        SROAPass: @slot( ret i32 %x
        InstSimplifyPass: @twice( ret i32 %x
        Initial IR: @twice( ret i32 %y
        InstSimplifyPass: @twice( ret i32 %x
        Initial IR: @slot( ret i32 %y @twice( ret i32 %y
        SROAPass: @slot( ret i32 %x
        Initial IR: @slot( ret i32 %y @twice( ret i32 %y
        SROAPass: @slot( ret i32 %x @twice( ret i32 %y
    "#]]
    .assert_eq(&String::from_utf8(folder.read("log")).unwrap());
}
