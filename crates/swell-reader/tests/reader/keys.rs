//! A body's key changes when its meaning does, and not when a front end renumbers things.

use swell_reader::{Options, Unit};

const TEXT: &str = r#"
%struct.S.4 = type { i32, i32 }
@.str.9 = private unnamed_addr addrspace(4) constant [2 x i8] c"a\00"
@g = addrspace(1) global i32 0
declare void @use(ptr addrspace(4))
define void @f(ptr %p, ptr %q) {
  %field = getelementptr %struct.S.4, ptr %p, i32 0, i32 1
  store i32 1, ptr %field, !alias.scope !17, !noalias !18
  store i32 2, ptr addrspace(1) @g
  call void @use(ptr addrspace(4) @.str.9) #3
  ret void
}
attributes #3 = { nounwind }
!17 = !{!19}
!18 = !{!20}
!19 = distinct !{!19}
!20 = distinct !{!20}
"#;

/// Whether the key and the revision stay the same.
fn survives(from: &str, to: &str) -> (bool, bool) {
    assert!(TEXT.contains(from));
    let [old, new] = [TEXT.to_string(), TEXT.replace(from, to)].map(|text| {
        let unit = Unit::open(text.into_bytes(), Options { content_names: true }).unwrap();
        (unit.key(&"f".into()), unit.body(&"f".into()).ok().map(|(revision, _)| revision))
    });
    (old.0 == new.0, old.1 == new.1)
}

#[test]
fn renumbering_keeps_the_key() {
    let edits = [
        ("#3", "#12"),
        ("!17", "!5"),
        ("!19", "!700"),
        ("S.4", "S.11"),
        ("str.9", "str"),
        ("ret void", "ret void ; done"),
        ("  ret void", "  ; a line of comment\n  ret void"),
        ("define", "@new = global i8 0\ndefine"),
        ("global i32 0", "global i32 1"),
    ];
    for (from, to) in edits {
        assert_eq!(survives(from, to), (true, true), "{from} to {to}");
    }
}

#[test]
fn a_change_of_meaning_changes_the_key() {
    let edits = [
        ("i32 1, ptr", "i32 3, ptr"),
        ("{ i32, i32 }", "{ i64, i32 }"),
        ("nounwind", "cold"),
        ("!18 = !{!20}", "!18 = !{!19}"),
        ("c\"a", "c\"b"),
        ("ptr %p, ptr %q", "ptr %q, ptr %p"),
        ("@g = addrspace(1)", "@g ="),
        ("declare void @use", "declare void @other"),
    ];
    for (from, to) in edits {
        assert_eq!(survives(from, to), (false, false), "{from} to {to}");
    }
}

/// Whatever changes, and in either direction, a text that follows another reads as it does alone.
#[test]
fn an_earlier_version_changes_nothing() {
    let text = format!(
        "{TEXT}define void @h(ptr %p) #4 !kind !17 {{ call void @f(ptr %p, ptr @use) #4  ret void }}\n"
    );
    let edits = [
        ("i32 1, ptr", "i32 12345, ptr"),
        ("{ i32, i32 }", "{ i64, i32 }"),
        ("nounwind", "cold"),
        ("attributes", "attributes #4 = { cold }\nattributes"),
        ("!19 = distinct !{!19}", "!19 = !{i32 7}"),
        ("!20 = distinct !{!20}", ""),
        ("c\"a", "c\"b"),
        ("@g = addrspace(1)", "@g ="),
        ("@g = addrspace(1) global i32 0", ""),
        ("@g = addrspace(1) global i32 0", "declare void @g() addrspace(1)"),
        ("@use(ptr addrspace(4))", "@use(ptr addrspace(4)) addrspace(1)"),
        ("@use(ptr addrspace(4))", "@other(ptr addrspace(4))"),
        ("@g =", "%field = type i8\n@g ="),
        ("declare", "; longer\ndefine void @new() { ret void }\ndeclare"),
    ];
    let open = |earlier: Option<&Unit>, text: &String| {
        Unit::open_after(earlier, text.clone().into_bytes().into(), Options { content_names: true })
    };
    let contents = |unit: &Unit| {
        let functions = ["f", "h"]
            .map(|name| (unit.key(&name.into()), unit.body(&name.into()), unit.param_names(&name.into())));
        (unit.symbols().clone(), functions)
    };
    for base in [text.clone(), text.replace("#4", "#3")] {
        for (from, to) in edits {
            assert!(base.contains(from), "{from}");
            let edited = base.replace(from, to);
            for (old, new) in [(&base, &edited), (&edited, &base)] {
                let Ok(earlier) = open(None, old) else { continue };
                _ = contents(&earlier);
                let [alone, after] =
                    [None, Some(&earlier)].map(|it| open(it, new).map(|unit| contents(&unit)));
                assert!(alone == after, "{from} to {to}");
            }
        }
    }
}
