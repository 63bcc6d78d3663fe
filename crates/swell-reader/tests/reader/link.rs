//! Linking.

use expect_test::{Expect, expect};
use swell_reader::{Input, Options, Program, Role, write_bitcode};

use crate::read;

fn check(inputs: &[(Role, &[u8])], expected: Expect) {
    let open = |(index, &(role, bytes)): (usize, &(Role, &[u8]))| {
        Input::open(&format!("input{index}"), bytes.to_vec().into(), role, Options::default()).unwrap()
    };
    match Program::link(inputs.iter().enumerate().flat_map(open).collect())
        .and_then(|program| program.to_module())
    {
        Ok(module) => {
            swell_ir::verify(&module).unwrap();
            expected.assert_eq(&module.to_string());
        }
        Err(error) => expected.assert_eq(&error.to_string()),
    }
}

#[test]
fn picks_the_strongest_definition() {
    let first = b"@a = weak global i32 1  @b = external global i32  @c = common global i8 0  @d = linkonce_odr global i32 1
                  @llvm.used = appending global [1 x ptr] [ptr @a]";
    let second = b"@a = global i32 2  @b = linkonce global i32 2  @c = common global i64 0  @d = linkonce_odr global i32 2
                   @llvm.used = appending global [1 x ptr] [ptr @d]";
    check(
        &[(Role::Whole, first), (Role::Whole, second)],
        expect![[r#"
        @d = linkonce_odr global i32 1
        @llvm.used = appending global [2 x ptr] [ptr @a, ptr @d]
        @a = global i32 2
        @b = linkonce global i32 2
        @c = common global i64 0
    "#]],
    );
}

#[test]
fn renames_local_symbols_and_casts_between_address_spaces() {
    let first = b"@x = internal global i32 1  @y = external global i32  define void @f() { store ptr @x, ptr @y  ret void }";
    let second = b"@x = global i32 2  @y = addrspace(1) global i32 3";
    check(
        &[(Role::Whole, first), (Role::Whole, second)],
        expect![[r#"
        @x.0 = internal global i32 1
        @x = global i32 2
        @y = addrspace(1) global i32 3

        define void @f() {
          store ptr @x.0, ptr addrspacecast (ptr addrspace(1) @y to ptr), align 8
          ret void
        }
    "#]],
    );
}

#[test]
fn names_both_places_of_a_double_definition() {
    check(
        &[(Role::Whole, b"define void @f() { ret void }"), (Role::Whole, b"\n@f = global i8 0")],
        expect![[r#"
            error: input1:2:1: `@f` is defined twice
              |
            2 | @f = global i8 0
              | ^^
            note: input0:1:13: the first definition is here
              |
            1 | define void @f() { ret void }
              |             ^^"#]],
    );
}

#[test]
fn takes_from_a_library_only_what_is_reached() {
    let main = b"declare i32 @wanted()  define i32 @hook() { ret i32 1 }";
    let library = write_bitcode(&read(
        "@setting = external constant i32
         define linkonce_odr hidden i32 @wanted() { %a = call i32 @helper()  ret i32 %a }
         define internal i32 @helper() { call i32 @hook()  %a = load i32, ptr @setting  ret i32 %a }
         define i32 @hook() { ret i32 2 }
         define void @unwanted() { ret void }",
    ));
    check(
        &[(Role::Whole, main), (Role::Library, b"@setting = constant i32 5"), (Role::Library, &library)],
        expect![[r#"
            @setting = internal constant i32 5

            define i32 @hook() {
              ret i32 1
            }

            define internal i32 @wanted() {
              %a = call i32 @helper()
              ret i32 %a
            }

            define internal i32 @helper() {
              %1 = call i32 @hook()
              %a = load i32, ptr @setting, align 4
              ret i32 %a
            }
        "#]],
    );
}

#[test]
fn takes_the_needed_members_of_an_archive_whole() {
    let member = |name: &str, text: &str| {
        format!("{:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n{text:100}", format!("{name}/"), 0, 0, 0, 644, 100)
    };
    let members = [
        ("c", "@c = global i8 3"),
        ("a", "@a = global ptr @c  @c = external global i8  @also = global i8 1"),
        ("b", "@b = global i8 2"),
    ];
    let archive = format!("!<arch>\n{}", members.map(|(name, text)| member(name, text)).concat());
    check(
        &[(Role::Whole, b"@a = external global ptr"), (Role::Whole, archive.as_bytes())],
        expect![[r#"
        @a = global ptr @c
        @also = global i8 1
        @c = global i8 3
    "#]],
    );
}
