//! Line tables follow code through inlining, and cost no recompilation.

use object::{Object, ObjectSection};
use swell_driver::Level;

use crate::{compile, session};

const PROGRAM: &str = r#"
define internal void @put(ptr addrspace(1) %out, i32 %x) !dbg !3 { store i32 %x, ptr addrspace(1) %out, !dbg !4  ret void }
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) !dbg !5 {
  %square = mul i32 %n, %n, !dbg !6
  call void @put(ptr addrspace(1) %out, i32 %square), !dbg !7
  ret void, !dbg !8
}
!1 = !DIFile(filename: "put.h", directory: "/src")
!2 = !DIFile(filename: "k.c", directory: "/src")
!3 = distinct !DISubprogram(name: "put", file: !1, line: 1)
!4 = !DILocation(line: 2, column: 5, scope: !3)
!5 = distinct !DISubprogram(name: "k", file: !2, line: 10)
!6 = !DILocation(line: 11, column: 3, scope: !5)
!7 = !DILocation(line: 12, column: 3, scope: !5)
!8 = !DILocation(line: 13, column: 1, scope: !5)
"#;

fn section<'a>(output: &'a [u8], name: &str) -> &'a [u8] {
    let file = object::File::parse(output).unwrap();
    file.section_by_name(name).map_or(&[], |section| section.data().unwrap())
}

/// The lines of the table's rows, and those of the inlined calls.
fn lines(output: &[u8]) -> (Vec<u64>, Vec<u64>) {
    let load = |id: gimli::SectionId| {
        Ok::<_, ()>(gimli::EndianSlice::new(section(output, id.name()), gimli::LittleEndian))
    };
    let dwarf = gimli::Dwarf::load(load).unwrap();
    let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
    let (mut rows, mut entries) = (unit.line_program.clone().unwrap().rows(), unit.entries());
    let rows = std::iter::from_fn(|| rows.next_row().unwrap().and_then(|(_, row)| row.line()).map(u64::from));
    let calls = std::iter::from_fn(|| {
        entries.next_dfs().unwrap().map(|entry| entry.attr_value(gimli::DW_AT_call_line)?.udata_value())
    });
    let mut rows: Vec<u64> = rows.collect();
    rows.sort_unstable();
    rows.dedup();
    (rows, calls.flatten().collect())
}

#[test]
fn moving_lines_changes_only_the_tables() {
    let mut warm = session(Level::O3, 1);
    let before = compile(&mut warm, PROGRAM).unwrap().output;
    assert_eq!(lines(&before), (vec![2, 10, 11, 13], vec![12]));
    let moved = PROGRAM.replace("line: 1", "line: 4");
    let after = compile(&mut warm, &moved).unwrap();
    assert_eq!((after.stats.optimized, after.stats.generated), (0, 0));
    assert_eq!(lines(&after.output), (vec![2, 40, 41, 43], vec![42]));
    assert!(after.output == compile(&mut session(Level::O3, 2), &moved).unwrap().output);
}

#[test]
fn assembly_with_a_line_table_shows_instructions_and_keeps_its_lines() {
    let mut options = swell_driver::Options::default();
    (options.gpu, options.emit) = (Some("gfx1100".into()), swell_driver::Emit::Assembly);
    let output = compile(&mut swell_driver::Session::new(options).unwrap(), PROGRAM).unwrap().output;
    let text = String::from_utf8(output).unwrap();
    assert!(text.contains("s_endpgm"));
    let object = swell_object::assemble(&swell_isa::Target::from_name("gfx1100").unwrap(), &text).unwrap();
    assert_eq!(lines(&object.to_shared().unwrap()), (vec![2, 10, 11, 13], vec![12]));
}

#[test]
fn locations_do_not_change_the_code() {
    let plain = (3..=8).fold(PROGRAM.to_string(), |text, id| {
        text.replace(&format!(", !dbg !{id}"), "").replace(&format!("!dbg !{id}"), "")
    });
    let [plain, located] =
        [&plain, PROGRAM].map(|text| compile(&mut session(Level::O3, 1), text).unwrap().output);
    assert_eq!(section(&plain, ".text"), section(&located, ".text"));
    assert!(section(&plain, ".debug_line").is_empty());
}

/// `put` ends up in `k` through `outer`, whose code no edit here changes.
#[test]
fn a_rebuild_follows_names_and_locations_through_two_inlined_calls() {
    let outer = "define void @outer(ptr addrspace(1) %out, i32 %x) !dbg !9 {
          call void @put(ptr addrspace(1) %out, i32 %x), !dbg !10
          ret void
        }
        !9 = distinct !DISubprogram(name: \"outer\", file: !1, line: 20)
        !10 = !DILocation(line: 21, column: 1, scope: !9)";
    let program = PROGRAM.replace("call void @put", "call void @outer") + outer;
    let edits = [
        ("put", "store"),
        ("outer", "wrapper"),
        (", !dbg !4", ""),
        (" !dbg !3 {", " {"),
        (", !dbg !10", ""),
        ("line: 21", "line: 22"),
        ("k.c", "l.c"),
    ];
    let mut warm = session(Level::O3, 1);
    for (old, new) in edits {
        for text in [&program, &program.replace(old, new)] {
            let clean = compile(&mut session(Level::O3, 1), text).unwrap().output;
            assert!(compile(&mut warm, text).unwrap().output == clean, "{old} became {new}");
        }
    }
}
