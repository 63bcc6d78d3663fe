//! Reports, budgets and the forms of messages, on a kernel whose troubles have known lines.

use expect_test::expect;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};
use serde_json::{Value, json};

use super::{BUILD, Folder, kernel};

/// Keeps `count` values alive around a loop. Its line table says: they are loaded at line 10, the loop is
/// at 20 and changes them at 21, line 30 branches on the lane's number from line 5, and 31 has a call.
pub fn hungry(count: usize) -> String {
    let each =
        |line: &dyn Fn(usize) -> String| (0..count).map(|index| line(index) + "\n").collect::<String>();
    let loads = each(&|i| {
        format!(
            "  %p{i} = getelementptr i32, ptr addrspace(1) %mine, i32 {}, !dbg !10\n  %a{i} = load i32, ptr addrspace(1) %p{i}, !dbg !10",
            32 * i
        )
    });
    let phis = each(&|i| format!("  %b{i} = phi i32 [ %a{i}, %entry ], [ %c{i}, %loop ]"));
    let steps = each(&|i| format!("  %c{i} = mul i32 %b{i}, %b{}, !dbg !21", (i + 1) % count));
    let stores = each(&|i| format!("  store i32 %c{i}, ptr addrspace(1) %p{i}, !dbg !25"));
    let lines = [5, 10, 20, 21, 25, 30, 31]
        .map(|line| format!("!{line} = !DILocation(line: {line}, scope: !2)\n"))
        .concat();
    format!(
        r#"define amdgpu_kernel void @hungry(ptr addrspace(1) %out, i32 %n) "amdgpu-flat-work-group-size"="1,64" !dbg !2 {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x(), !dbg !5
  %mine = getelementptr i32, ptr addrspace(1) %out, i32 %id, !dbg !5
{loads}  br label %loop, !dbg !20
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
{phis}{steps}  %next = add i32 %i, 1, !dbg !20
  %more = icmp ult i32 %next, %n, !dbg !20
  br i1 %more, label %loop, label %done, !dbg !20
done:
{stores}  %few = icmp ult i32 %id, 7, !dbg !30
  br i1 %few, label %rare, label %end, !dbg !30
rare:
  store volatile i32 7, ptr addrspace(1) %mine, !dbg !31
  br label %end, !dbg !31
end:
  ret void
}}
!llvm.dbg.cu = !{{!0}}
!llvm.module.flags = !{{!3}}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "hungry.cl", directory: "/nowhere")
!2 = distinct !DISubprogram(name: "hungry", file: !1, line: 3, unit: !0, spFlags: DISPFlagDefinition)
!3 = !{{i32 2, !"Debug Info Version", i32 3}}
{lines}"#
    )
}

const CALLS: &str = r#"
define internal i32 @_Z4slowi(i32 %x) noinline {
  %y = mul i32 %x, %x
  ret i32 %y
}
define amdgpu_kernel void @"_Z6callerIiEvPT_"(ptr addrspace(1) %p, ptr %f) {
  %x = load i32, ptr addrspace(1) %p
  %y = call i32 @_Z4slowi(i32 %x)
  call void %f(i32 %y)
  ret void
}
"#;

fn json(folder: &Folder, arguments: &str) -> Value {
    let said = folder.run(&format!("report --json {arguments}"));
    serde_json::from_str(said.strip_suffix("exit 0\n").expect(&said)).expect(&said)
}

/// The distinct lines in a list's entries.
fn lines(list: &Value, key: &str) -> Vec<u64> {
    let lines = list.as_array().unwrap().iter().filter_map(|entry| entry[key][0]["line"].as_u64());
    Vec::from_iter(lines.collect::<std::collections::BTreeSet<_>>())
}

#[test]
fn reasons_name_their_lines() {
    let folder = Folder::new();
    folder.write("k.ll", &hungry(40));
    let report = json(&folder, "k.ll --mcpu gfx1100 --max-vgprs 24");
    let (kernel, reasons) = (&report["kernels"]["hungry"], &report["kernels"]["hungry"]["reasons"]);
    assert!(kernel["vgprs"].as_u64() <= Some(24) && kernel["vgpr_spills"].as_u64() >= Some(16), "{kernel}");
    assert!(reasons["peak"]["vgprs"].as_u64() >= Some(40));
    let live = reasons["peak"]["live"].as_array().unwrap().iter().map(|it| it["vgprs"].as_u64().unwrap());
    assert_eq!(reasons["peak"]["vgprs"], live.sum::<u64>());
    let in_loops: Value =
        reasons["spills"].as_array().unwrap().iter().filter(|it| it["loop_depth"] == 1).cloned().collect();
    assert_eq!((lines(&in_loops, "place"), lines(&in_loops, "loop_place")), (vec![21], vec![20]));
    assert_eq!(lines(&reasons["rolled_loops"], "place"), [20]);
    assert_eq!(lines(&reasons["divergent_branches"], "place"), [30]);
    let chain = &reasons["divergent_branches"][0]["chain"];
    assert_eq!((lines(chain, "place"), &chain[0]["place"][0]["file"]), (vec![5, 30], &json!("hungry.cl")));
    assert!(chain[1]["ir"].as_str().unwrap().contains("workitem.id.x"));
}

#[test]
fn without_line_tables_the_lines_are_the_inputs() {
    let folder = Folder::new();
    folder.write("k.ll", CALLS);
    let table = folder.run("report k.ll --mcpu gfx1100");
    let calls = table.lines().skip_while(|line| !line.contains("not inlined")).take(3);
    expect![[r#"
        calls not inlined
            k.ll:8: `slow`: it is `noinline`
            k.ll:9: it goes through a pointer"#]]
    .assert_eq(calls.collect::<Vec<_>>().join("\n").trim_start());
    assert!(table.contains("\ncaller<int> ") && !table.contains('\u{1b}'), "{table}");
    assert!(json(&folder, "k.ll --mcpu gfx1100")["kernels"]["_Z6callerIiEvPT_"].is_object());
}

#[test]
fn every_form_of_a_build_has_the_same_figures() {
    let folder = Folder::new();
    folder.write("k.ll", &hungry(100));
    folder.run(BUILD);
    folder.run("build k.ll -o k.o --emit obj --mcpu gfx1100");
    folder.run("build k.ll -o k.bundle --mcpu gfx942,gfx1100");
    let mut expected = json(&folder, "k.ll --mcpu gfx1100");
    expected["kernels"]["hungry"].as_object_mut().unwrap().remove("reasons").unwrap();
    for file in ["k.hsaco", "k.o", "k.bundle --mcpu gfx1100"] {
        let mut report = json(&folder, file);
        report["kernels"]["hungry"].as_object_mut().unwrap().remove("compiler");
        assert_eq!(report, expected, "{file}");
    }
    // gfx1100 has 1,536 registers a lane, which it hands out in 24s.
    let kernel = &expected["kernels"]["hungry"];
    let vgprs = kernel["vgprs"].as_u64().unwrap();
    assert_eq!(
        (&kernel["occupancy"], &kernel["limited_by"]),
        (&json!(1536 / vgprs.next_multiple_of(24)), &json!(["vgprs"]))
    );
    assert_eq!(
        kernel["next_step"]["savings"],
        json!([{ "resource": "vgprs", "amount": (vgprs - 1) % 24 + 1 }])
    );
    std::fs::write(folder.path("cut.hsaco"), &folder.read("k.hsaco")[..200]).unwrap();
    assert!(folder.run("report cut.hsaco").starts_with("error: cut.hsaco: malformed code object"));
    assert!(
        folder
            .run("report k.bundle")
            .ends_with("holds code for gfx942, gfx1100; choose one with `--mcpu`\nexit 1\n")
    );
}

#[test]
fn a_difference_lists_what_changed() {
    let folder = Folder::new();
    let named = |name: &str, value| kernel(value).replace("@k", name);
    folder.write("k.ll", &(named("@k", 1) + &named("@same", 1) + &named("@old", 1)));
    folder.write("new.ll", &(named("@k", 100_000) + &named("@same", 1) + &named("@new", 1)));
    folder.run(BUILD);
    folder.write("old.json", &json(&folder, "k.hsaco").to_string());
    let diff = json(&folder, "--diff k.hsaco new.ll --mcpu gfx1100");
    assert_eq!(diff, json(&folder, "--diff old.json new.ll --mcpu gfx1100"));
    assert_eq!(
        [&diff["unchanged"], &diff["added"], &diff["removed"]],
        [&json!(["same"]), &json!(["new"]), &json!(["old"])]
    );
    let [old, new] = ["old", "new"].map(|side| diff["changed"]["k"]["code_bytes"][side].as_u64().unwrap());
    assert_eq!(new, old + 4, "a literal takes a dword");
    let table = folder.run("report --diff k.hsaco new.ll --mcpu gfx1100");
    assert!(table.starts_with("kernels: 1 changed, 1 unchanged, 1 added, 1 removed\n"), "{table}");
    assert!(table.contains(&format!("{old} -> {new}")), "{table}");
}

#[test]
fn a_report_that_an_earlier_release_saved_opens() {
    let folder = Folder::new();
    let saved = include_str!("../../../../test-data/reports/0.1.0.json");
    folder.write("old.json", saved);
    folder.write("new.json", &saved.replacen("\"lds_bytes\": 1024", "\"lds_bytes\": 2048", 1));
    let diff = json(&folder, "--diff old.json new.json");
    assert_eq!(diff["changed"], json!({ "row_sums": { "lds_bytes": { "old": 1024, "new": 2048 } } }));
    assert_eq!(diff["unchanged"], json!(["recursive_filter", "scale"]));
}

/// A host's object, as a linker joins those of several source files.
fn program(folder: &Folder, bundles: &[&str]) -> Vec<u8> {
    let mut object = object::write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let section = object.add_section(Vec::new(), ".hip_fatbin".into(), SectionKind::ReadOnlyData);
    for bundle in bundles {
        object.append_section_data(section, &folder.read(bundle), 4096);
    }
    object.write().unwrap()
}

#[test]
fn a_program_has_the_kernels_of_all_its_source_files() {
    let folder = Folder::new();
    folder.write("a.ll", &(kernel(1) + &kernel(1).replace("@k", "@same")));
    folder.write("b.ll", &(kernel(100_000) + &kernel(1).replace("@k", "@same")));
    folder.run("build a.ll -o a.bundle --mcpu gfx942:xnack-,gfx942:xnack+,gfx1100");
    folder.run("build b.ll -o b.bundle --mcpu gfx942,gfx1100");
    std::fs::write(folder.path("app"), program(&folder, &["a.bundle", "b.bundle"])).unwrap();
    std::fs::write(folder.path("plain"), program(&folder, &[])).unwrap();
    let report = json(&folder, "app --mcpu gfx1100");
    assert_eq!(Vec::from_iter(report["kernels"].as_object().unwrap().keys()), ["k", "k.2", "same"]);
    let report = json(&folder, "app --mcpu gfx942:xnack-");
    assert!(report["gpu"] == "gfx942:xnack-" && report["kernels"]["k.2"].is_object(), "{report}");
    assert!(report["kernels"]["k"]["compiler"].as_str().unwrap().contains("swell"), "{report}");
    assert!(folder.run("check app").ends_with(" instructions of 5 code objects\nexit 0\n"));
    assert!(folder.run("check app --mcpu gfx1100").contains(" of 2 code objects"));
    let refused = ["report app --mcpu gfx942", "check app --mcpu gfx1201", "report plain", "check plain"];
    expect![[r#"
        error: app: it holds code for gfx942:xnack-, gfx942:xnack+, gfx1100, gfx942; choose one with `--mcpu`
        exit 1
        error: app: it holds code only for gfx942:xnack-, gfx942:xnack+, gfx1100, gfx942
        exit 1
        error: plain: it holds no code for an AMD GPU
        exit 1
        error: plain: it holds no code for an AMD GPU
        exit 1
    "#]]
    .assert_eq(&refused.map(|command| folder.run(command)).concat());
}

#[test]
fn a_matrix_loop_has_the_share_of_cycles_that_a_run_has() {
    let folder = Folder::new();
    folder.write("k.ll", include_str!("../../../../test-data/reports/matrix.ll"));
    folder.run("build k.ll -o k.hsaco --mcpu gfx942");
    let report = json(&folder, "k.ll --mcpu gfx942");
    let [fed, starved] = ["fed", "starved"].map(|name| &report["kernels"][name]["matrix_loops"][0]);
    assert!(fed["busy"].as_f64() > Some(0.95), "{fed}");
    assert!(
        starved["waits"][0]["cause"] == "memory" && starved["waits"][0]["share"].as_f64() > Some(0.7),
        "{starved}"
    );
    assert_eq!(starved["place"][0]["line"], 32);
    assert_eq!(json(&folder, "k.hsaco")["kernels"]["starved"]["matrix_loops"][0]["waits"], starved["waits"]);
    assert!(folder.run("report k.hsaco").contains("\n      waits for memory "));

    let cycles = |turns: u8| {
        let buffer =
            swell_emu::Arg::Buffer { contents: swell_emu::Array::of_bytes(vec![0; 64]), expected: None };
        let args = vec![buffer, swell_emu::Arg::Value(vec![turns, 0, 0, 0])];
        let launch = swell_emu::Launch {
            kernel: "starved".into(),
            grid: [1; 3],
            block: [256, 1, 1],
            args,
            ..Default::default()
        };
        let options = swell_emu::Options { timing: true, ..Default::default() };
        swell_emu::emulate(&folder.read("k.hsaco"), &launch, &options).unwrap().cycles.unwrap()
    };
    // The instruction makes 8 passes of 4 cycles.
    let measured = 32.0 * 20.0 / (cycles(30) - cycles(10)) as f64;
    assert!((starved["busy"].as_f64().unwrap() - measured).abs() < 0.005, "{starved} against {measured}");
}

#[test]
fn names_stay_text() {
    let folder = Folder::new();
    folder.write("k.ll", &kernel(1).replace("@k", r#"@"</script><!--\1B[31m\0A""#));
    assert!(folder.run("report k.ll --mcpu gfx1100").contains(r"</script><!--\u{1b}[31m\n  "));
    assert_eq!(folder.run("report k.ll --mcpu gfx1100 --html k.html"), "exit 0\n");
    let page = String::from_utf8(folder.read("k.html")).unwrap();
    assert_eq!((page.matches("</script>").count(), page.matches("<!--").count()), (2, 0));
}

#[test]
fn a_budget_is_met_with_the_same_results() {
    let folder = Folder::new();
    folder.write("k.ll", &hungry(140));
    let vgprs = |file| json(&folder, file)["kernels"]["hungry"]["vgprs"].as_u64().unwrap();
    assert_eq!(folder.run(BUILD), "exit 0\n");
    assert!(vgprs("k.hsaco") > 128);
    let odd = |index: u32| 2 * index * index + 1;
    let mut values: Vec<u32> = (0..140 * 32).map(odd).collect();
    let input = swell_emu::Array::of_bytes(values.iter().flat_map(|it| it.to_le_bytes()).collect());
    for _ in 0..3 {
        values =
            (0..values.len()).map(|at| values[at].wrapping_mul(values[(at + 32) % values.len()])).collect();
    }
    values[..7].fill(7);
    let expected: Vec<u8> = values.iter().flat_map(|it| it.to_le_bytes()).collect();
    let args = vec![
        swell_emu::Arg::Buffer { contents: input, expected: None },
        swell_emu::Arg::Value(vec![3, 0, 0, 0]),
    ];
    let launch = swell_emu::Launch {
        kernel: "hungry".into(),
        grid: [1; 3],
        block: [32, 1, 1],
        args,
        ..Default::default()
    };
    for (budget, most) in [("--max-vgprs 64", 64), ("--min-occupancy 16", 96)] {
        assert_eq!(folder.run(&format!("{BUILD} {budget} --verify")), "exit 0\n");
        assert!(vgprs("k.hsaco") <= most);
        let outcome = swell_emu::emulate(&folder.read("k.hsaco"), &launch, &Default::default()).unwrap();
        assert!(outcome.buffers.into_iter().flatten().next() == Some(expected.clone()), "{budget}");
    }
}

#[test]
fn a_budget_that_cannot_be_met_names_the_kernel_and_the_peak() {
    let folder = Folder::new();
    folder.write("k.ll", &hungry(40));
    for (budget, cause) in [
        ("--max-vgprs 2", "`--max-vgprs` allows 2"),
        ("--max-vgprs 24 --no-spills", "`--no-spills` allows none"),
        ("--max-vgprs 24 --max-scratch 8", "for spilled registers"),
    ] {
        let said = folder.run(&format!("{BUILD} {budget}"));
        let parts = ["`@hungry`", cause, "its pressure peaks here (hungry.cl:", "exit 1\n"];
        assert!(parts.iter().all(|part| said.contains(part)) && !folder.path("k.hsaco").exists(), "{said}");
    }
    assert!(folder.run(&format!("{BUILD} --min-occupancy 17")).contains("the most on gfx1100"));
    assert_eq!(folder.run(&format!("{BUILD} --max-vgprs 256 --no-spills --max-scratch 0")), "exit 0\n");
}

#[test]
fn messages_come_as_json_or_in_colour() {
    let folder = Folder::new();
    folder.write("k.ll", &(kernel(1).replace("i32 1", "i32 %missing") + "@g = global i32 x\n"));
    let said = folder.run(&format!("{BUILD} --message-format json"))
        + &folder.run("report absent --message-format=json");
    let messages = said.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let places: Vec<_> =
        messages.map(|it| json!([it["severity"], it["file"], it["line"], it["column"]])).collect();
    assert_eq!(
        json!(places),
        json!([["error", "k.ll", 2, 13], ["error", "k.ll", 5, 17], ["error", null, null, null]])
    );
    assert_eq!(said.lines().count(), 5, "{said}");
    let has_colour = |variables: &[&str]| {
        let mut command = folder.command(BUILD);
        command
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR_FORCE")
            .envs(variables.iter().map(|name| (name, "1")));
        command.output().unwrap().stderr.contains(&0x1b)
    };
    assert_eq!(
        [&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(has_colour),
        [false, true, false]
    );
}
