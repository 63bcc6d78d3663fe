//! Bitcode means what its text does.

use swell_ir::Module;
use swell_reader::{Options, Unit, write_bitcode};

use crate::{DEBUG, DEBUG_BITCODE, EVERYTHING, EVERYTHING_BITCODE, OLD, OLD_BITCODE, read, try_read};

/// Compares all but the lines that name the source and the target, which `llvm-as` fills in.
fn check(text: &str, bitcode: &[u8]) {
    let [expected, actual] = [read(text), read(bitcode)].map(|module| Module {
        source_filename: None,
        data_layout: None,
        ..module
    });
    assert_eq!(actual.to_string(), expected.to_string());
    for (actual, expected) in actual.functions.values().zip(expected.functions.values()) {
        assert_eq!((&actual.header, &actual.body), (&expected.header, &expected.body));
    }
}

#[test]
fn reads_what_llvm_writes() {
    check(EVERYTHING, EVERYTHING_BITCODE);
    check(OLD, OLD_BITCODE);
}

#[test]
fn reads_what_it_writes() {
    check(EVERYTHING, &write_bitcode(&read(EVERYTHING)));
}

#[test]
fn reads_the_same_locations_as_from_text() {
    check(DEBUG, DEBUG_BITCODE);
    let [text, bitcode] =
        [read(DEBUG), read(DEBUG_BITCODE)].map(|module| module.functions[0].source.clone().unwrap());
    assert_eq!((&text.subprogram, &text.locations), (&bitcode.subprogram, &bitcode.locations));
}

#[test]
fn looks_inside_a_wrapper() {
    let header = [0x0b17_c0de, 0, 20, EVERYTHING_BITCODE.len() as u32, 0].map(u32::to_le_bytes);
    check(EVERYTHING, &[header.as_flattened(), EVERYTHING_BITCODE].concat());
}

#[test]
fn an_edit_to_one_body_keeps_the_keys_of_others() {
    let keys = |text: &str| {
        let unit = Unit::open(write_bitcode(&read(text)), Options::default()).unwrap();
        ["flow", "memory"].map(|name| unit.key(&name.into()))
    };
    let (old, new) = (keys(EVERYTHING), keys(&EVERYTHING.replace("%sum = add", "%sum = sub")));
    assert_eq!((old[0] == new[0], old[1] == new[1]), (false, true));
}

#[test]
fn refuses_every_truncation() {
    for length in 4..EVERYTHING_BITCODE.len() {
        let error = try_read(&EVERYTHING_BITCODE[..length]).expect_err("it is cut short");
        assert!(error.message.starts_with("the bitcode is damaged"), "{error}");
    }
}

#[test]
fn both_writers_put_null_for_a_deleted_symbol_in_an_attachment() {
    let mut module = read(
        "declare void @gone()
        define void @f(ptr %p) { call void %p(), !callees !0  ret void }
        !0 = !{ptr @gone, ptr @f}",
    );
    module.functions.shift_remove(&swell_ir::Name::new("gone"));
    for copy in [read(module.to_string()), read(write_bitcode(&module))] {
        assert!(copy.to_string().contains("!0 = !{null, ptr @f}"), "{copy}");
    }
}
