//! Sessions that share nothing but a store.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use swell_driver::tools::{Key, Recipe, Store};
use swell_driver::{Build, Level, Options, Session, Source};

use crate::compile_clean;

#[derive(Default)]
pub struct Memory(Mutex<HashMap<Key, Vec<u8>>>);

impl Store for Memory {
    fn get(&self, key: &Key) -> Option<Vec<u8>> {
        self.0.lock().unwrap().get(key).cloned()
    }

    fn put(&self, key: &Key, bytes: Vec<u8>) {
        self.0.lock().unwrap().insert(*key, bytes);
    }
}

pub fn compile_with(store: &Arc<Memory>, gpu: &str, level: Level, text: &str) -> Build {
    let mut options = Options::default();
    (options.gpu, options.level, options.threads) = (Some(gpu.into()), level, 2);
    let mut session =
        Session::with_recipe(Recipe { store: Some(store.clone()), ..Recipe::build(options) }).unwrap();
    session.set_sources([Source::new("test.ll", text)]);
    session.compile_once().unwrap()
}

/// Checks the output, and gives the functions whose code was generated.
fn generated(store: &Arc<Memory>, text: &str) -> Vec<String> {
    let build = compile_with(store, "gfx1100", Level::O3, text);
    assert!(build.output == compile_clean(Level::O3, text).unwrap().output);
    build.redone.into_iter().filter(|it| it.generated).map(|it| it.function).collect()
}

/// `@outer` is large enough for each of its stages to be stored, and brings `@inner`'s symbols along.
fn program(kernels: &[&str], factor: u32) -> String {
    let steps =
        (0..200).map(|at| format!("%m{at} = mul i32 %v{at}, %x  %v{} = xor i32 %m{at}, {at}\n", at + 1));
    let mut text = format!(
        "@table = internal addrspace(1) global {{ i32, [2 x i32] }} zeroinitializer
        define internal i32 @kept(i32 %x) noinline {{ %r = mul i32 %x, {factor}  ret i32 %r }}
        define linkonce_odr i32 @inner(i32 %x) {{
          %p = getelementptr {{ i32, [2 x i32] }}, ptr addrspace(1) @table, i32 0, i32 1, i32 %x
          %t = load volatile i32, ptr addrspace(1) %p, !range !0
          %r = call i32 @kept(i32 %t)
          ret i32 %r
        }}
        define linkonce_odr i32 @outer(i32 %x) alwaysinline {{ %v0 = call i32 @inner(i32 %x)  {} ret i32 %v200 }}
        define i32 @user(i32 %x) {{ %r = call i32 @outer(i32 %x)  ret i32 %r }}
        !0 = !{{i32 0, i32 9}}\n",
        steps.collect::<String>()
    );
    for name in kernels {
        text += &format!(
            "define amdgpu_kernel void @{name}(ptr addrspace(1) %out, i32 %n) {{
              %v = call i32 @outer(i32 %n)  store i32 %v, ptr addrspace(1) %out  ret void }}\n"
        );
    }
    text
}

#[test]
fn a_new_session_does_only_what_an_edit_reached() {
    let store = Arc::default();
    assert_eq!(generated(&store, &program(&["a", "b"], 3)), ["a", "b", "kept", "user"]);
    assert!(generated(&store, &program(&["a", "b"], 3)).is_empty());
    assert_eq!(generated(&store, &program(&["a", "b"], 5)), ["kept"]);
}

#[test]
fn files_share_what_they_have_in_common() {
    let store = Arc::default();
    generated(&store, &program(&["a", "b"], 3));
    assert_eq!(generated(&store, &program(&["c", "b"], 3)), ["c"]);
}

#[test]
fn a_second_build_adds_no_entry() {
    let (store, text) = (Arc::<Memory>::default(), program(&["a"], 3));
    generated(&store, &text);
    // Anything that is made again would be put again.
    let before: Vec<_> = store.0.lock().unwrap().values().map(|bytes| bytes.as_ptr()).collect();
    generated(&store, &text);
    assert!(before.len() > 6 && store.0.lock().unwrap().values().map(|bytes| bytes.as_ptr()).eq(before));
}

#[test]
fn other_options_share_nothing() {
    let (store, text) = (Arc::default(), program(&["a"], 3));
    for (gpu, level) in [("gfx1100", Level::O3), ("gfx1101", Level::O3), ("gfx1100", Level::O2)] {
        assert_eq!(compile_with(&store, gpu, level, &text).stats.generated, 3);
    }
}

#[test]
fn a_damaged_or_misplaced_entry_counts_as_missing() {
    let (store, text) = (Arc::<Memory>::default(), program(&["a"], 3));
    let (all, mut random) = (generated(&store, &text), fastrand::Rng::with_seed(1));
    for damage in 0..3 {
        let mut entries = store.0.lock().unwrap();
        let mut previous = Vec::new();
        for bytes in entries.values_mut() {
            let at = random.usize(..bytes.len());
            match damage {
                0 => bytes[at] ^= 1,
                1 => bytes.truncate(at),
                _ => std::mem::swap(bytes, &mut previous),
            }
        }
        drop(entries);
        assert_eq!(generated(&store, &text), all);
    }
}
