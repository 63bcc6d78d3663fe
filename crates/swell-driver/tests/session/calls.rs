//! Calls within a module and between objects.

use swell_driver::{Emit, Level};
use swell_object::{ASSUMED_STACK_BYTES, CodeObject, Object};

use crate::lanes::{GPUS, LANES, check_lanes, compile_to, kernel, launch, results};

const CALLER: &str = include_str!("../../../../test-data/calls/caller.ll");
const CALLEE: &str = include_str!("../../../../test-data/calls/callee.ll");

fn object(text: &str, gpu: &str, level: Level) -> Object {
    Object::from_relocatable(&compile_to(Emit::Object, text, gpu, level).unwrap()).unwrap()
}

fn run(objects: Vec<Object>) -> Vec<u32> {
    let code = Object::merge(objects).unwrap().to_shared().unwrap();
    results(swell_emu::emulate(&code, &launch(), &Default::default()).unwrap())
}

/// The caller sets one bit for each kind of argument that came through.
#[test]
fn arguments_of_each_kind_reach_another_object() {
    let gpus = ["gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"];
    for (gpu, levels) in
        gpus.into_iter().zip([[Level::O0, Level::O3], [Level::O3, Level::O0]].into_iter().cycle())
    {
        let objects = vec![object(CALLER, gpu, levels[0]), object(CALLEE, gpu, levels[1])];
        assert_eq!(run(objects), [0x3fff; LANES as usize], "{gpu}");
    }
}

#[test]
fn a_kernel_has_room_for_a_callee_in_another_object() {
    let caller = object(CALLER, "gfx942", Level::O3);
    let kernel = &caller.metadata.as_ref().unwrap().kernels[0];
    assert!(kernel.vgpr_count >= 128 && kernel.private_segment_fixed_size >= ASSUMED_STACK_BYTES);
    let linked =
        Object::merge(vec![caller, object(CALLEE, "gfx942", Level::O3)]).unwrap().to_shared().unwrap();
    let stack = CodeObject::read(&linked).unwrap().kernels[0].metadata.private_segment_fixed_size;
    assert!((4000..6000).contains(&stack), "{stack}");
}

#[test]
fn links_that_cannot_work_are_refused() {
    let link = |caller, callee| Object::merge(vec![caller, callee]).unwrap_err();
    let error = link(object(CALLER, "gfx942:xnack+", Level::O0), object(CALLEE, "gfx942:xnack-", Level::O0));
    assert_eq!(error, "cannot link code for gfx942:xnack+ with code for gfx942:xnack-");

    let caller = object(CALLER, "gfx1100", Level::O0);
    let mut callee = object(CALLEE, "gfx1100", Level::O0);
    let mut calls = callee.calls().unwrap().unwrap();
    calls.wave_size = 64;
    callee.set_calls(&calls);
    assert!(link(caller, callee).contains("is for waves of 64 lanes"));
}

#[test]
fn code_for_either_mode_takes_the_mode_of_the_other() {
    let objects = vec![object(CALLER, "gfx942", Level::O0), object(CALLEE, "gfx942:xnack+", Level::O0)];
    let merged = Object::merge(objects).unwrap();
    assert_eq!(merged.target.to_string(), "gfx942:xnack+");
    assert_eq!(merged.metadata.unwrap().target, "amdgcn-amd-amdhsa--gfx942:xnack+");
}

/// `released.o` is `released.ll` as the first release compiled it for gfx1100.
#[test]
fn an_object_of_the_first_release_links_unless_a_call_crosses() {
    let released =
        || Object::from_relocatable(include_bytes!("../../../../test-data/calls/released.o")).unwrap();
    assert_eq!(run(vec![released(), object(CALLEE, "gfx1100", Level::O3)]), Vec::from_iter(3..3 + LANES));
    let caller = "declare i32 @sum(<2 x i8>)
        define i32 @new(<2 x i8> %x) { %r = call i32 @sum(<2 x i8> %x)  ret i32 %r }";
    let error = Object::merge(vec![released(), object(caller, "gfx1100", Level::O3)]).unwrap_err();
    assert!(error.contains("`sum`") && error.contains("compile that one again"), "{error}");
}

#[test]
fn an_inreg_argument_may_differ_between_lanes() {
    let callee = "define i32 @f(i32 inreg %x, i64 inreg %y) noinline {
        %low = trunc i64 %y to i32  %r = add i32 %x, %low  ret i32 %r }";
    let body = "%x = and i32 %id, 3\n%high = lshr i32 %id, 4\n%y = zext i32 %high to i64
        %result = call i32 @f(i32 inreg %x, i64 inreg %y)";
    check_lanes(&GPUS, &(kernel("", body) + callee), |id| id % 4 + id / 16);
}

/// Lanes leave at different depths, and the last two arguments are on the stack.
#[test]
fn musttail_calls_need_no_stack_for_their_depth() {
    let function = |name: &str, other: &str| {
        format!(
            "define internal i32 @{name}(<31 x i32> %pad, i32 %x, i32 %left) {{
              %is_done = icmp eq i32 %left, 0
              br i1 %is_done, label %end, label %go
            go:
              %y = add i32 %x, 2
              %less = sub i32 %left, 1
              %r = musttail call i32 @{other}(<31 x i32> %pad, i32 %y, i32 %less)
              ret i32 %r
            end:
              ret i32 %x
            }}\n"
        )
    };
    let body = "%depth = add i32 %id, 1000\n%result = call i32 @f(<31 x i32> poison, i32 1, i32 %depth)";
    check_lanes(&GPUS, &(kernel("", body) + &function("f", "g") + &function("g", "f")), |id| 2001 + 2 * id);
}

#[test]
fn the_stack_covers_the_frames_before_a_recursion_or_behind_a_pointer() {
    let callees = "@pointer = addrspace(1) externally_initialized global ptr @big
        define internal i32 @down(i32 %n) noinline {
          %is_done = icmp eq i32 %n, 0
          br i1 %is_done, label %end, label %more
        more:
          %less = sub i32 %n, 1
          %below = call i32 @down(i32 %less)
          %r = urem i32 9, %below
          %s = add i32 %r, 1
          ret i32 %s
        end:
          ret i32 2
        }
        define internal i32 @big(i32 %i) noinline {
          %array = alloca [900 x i32], addrspace(5)
          %last = getelementptr i32, ptr addrspace(5) %array, i32 899
          store volatile i32 1, ptr addrspace(5) %last
          %n = load volatile i32, ptr addrspace(5) %last
          %r = call i32 @down(i32 %n)
          %s = add i32 %r, %i
          ret i32 %s
        }";
    for callee in ["%f = getelementptr i8, ptr @big, i64 0", "%f = load ptr, ptr addrspace(1) @pointer"] {
        let body = format!("{callee}\n%result = call i32 %f(i32 %id)");
        check_lanes(&GPUS, &(kernel("", &body) + callees), |id| id + 2);
    }
}

#[test]
fn a_recursion_gets_the_stack_that_the_launch_asks_for() {
    let callee = "define i32 @down(i32 %n) noinline {
          %is_done = icmp eq i32 %n, 0
          br i1 %is_done, label %end, label %more
        more:
          %less = sub i32 %n, 1
          %below = call i32 @down(i32 %less)
          %r = xor i32 %below, %n
          %s = udiv i32 %r, %n
          ret i32 %s
        end:
          ret i32 0
        }";
    let code = compile_to(
        Emit::Hsaco,
        &(kernel("", "%result = call i32 @down(i32 200)") + callee),
        "gfx1100",
        Level::O0,
    );
    let run = |stack_bytes| {
        swell_emu::emulate(
            code.as_ref().unwrap(),
            &swell_emu::Launch { stack_bytes, ..launch() },
            &Default::default(),
        )
    };
    let fault = run(None).err().unwrap().to_string();
    assert!(fault.contains("bytes of scratch"), "{fault}");
    assert_eq!(results(run(Some(1 << 14)).unwrap()), [1; LANES as usize]);
}
