//! Code that is short of registers or uses the stack is right on the emulator.

use std::fmt::Write;

use swell_driver::Level;
use swell_emu::Arg;
use swell_object::Field;

use crate::lanes::{GPUS, LANES, check, check_lanes, compile, kernel, launch, results};

/// `count` values made from `from` go round a loop of `trips` iterations, and some lanes rotate them.
fn carousel(count: usize, from: &str, trips: &str) -> String {
    let all = |line: &dyn Fn(usize) -> String| (0..count).map(|n| line(n) + "\n").collect::<String>();
    let mut text = all(&|n| format!("%x{n} = xor i32 {from}, {}\n%a{n} = mul i32 %x{n}, %x{n}", 77 * n + 5));
    text += "br label %loop\nloop:\n%i = phi i32 [0, %entry], [%next, %join]\n";
    text += &all(&|n| format!("%b{n} = phi i32 [%a{n}, %entry], [%c{}, %join]", (n + 2) % count));
    _ = writeln!(
        text,
        "%mixed = add i32 %i, {from}\n%odd = trunc i32 %mixed to i1\nbr i1 %odd, label %then, label %join"
    );
    text += "then:\n%new = call i32 @llvm.bitreverse(i32 %b0)\n%once = freeze i32 %new\ncall void @llvm.amdgcn.wave.barrier()\nbr label %join\njoin:\n";
    text += &all(&|n| {
        format!(
            "%c{n} = phi i32 [%b{}, %loop], [{}, %then]",
            (n + 1) % count,
            if n == 0 { "%once".into() } else { format!("%b{n}") }
        )
    });
    _ = writeln!(
        text,
        "%next = add i32 %i, 1\n%more = icmp ult i32 %i, {trips}\nbr i1 %more, label %loop, label %exit"
    );
    text += "exit:\n%sum0 = add i32 %id, 0\n";
    text += &all(&|n| format!("%scaled{n} = mul i32 %sum{n}, 31\n%sum{} = xor i32 %scaled{n}, %c{n}", n + 1));
    text + &format!("%result = add i32 %sum{count}, %b1")
}

#[test]
fn phis_rotate_for_just_the_lanes_that_take_an_edge() {
    check(&kernel("", &carousel(7, "%id", "%id")));
}

#[test]
fn phis_rotate_through_memory() {
    check(&kernel(r#""amdgpu-num-vgpr"="16""#, &carousel(40, "%id", "3")));
}

#[test]
fn sgprs_go_to_lanes_and_then_to_memory() {
    check(&kernel(r#""amdgpu-num-vgpr"="12""#, &carousel(190, "%seed", "2")));
}

#[test]
fn frames_hold_far_aligned_and_dynamic_objects_across_calls() {
    let callee = "define i32 @f(i32 %n, i32 %depth) noinline {
        %far = alloca [1200 x i32], addrspace(5)
        %aligned = alloca i32, align 256, addrspace(5)
        %last = getelementptr i32, ptr addrspace(5) %far, i32 1199
        store volatile i32 %n, ptr addrspace(5) %last
        %address = ptrtoint ptr addrspace(5) %aligned to i32
        %misalignment = urem i32 %address, 256
        store volatile i32 %misalignment, ptr addrspace(5) %aligned
        %more = icmp ne i32 %depth, 0
        br i1 %more, label %again, label %done
      again:
        %dynamic = alloca i32, i32 %depth, addrspace(5)
        store volatile i32 7, ptr addrspace(5) %dynamic
        %tripled = mul i32 %n, 3
        %inner = call i32 @f(i32 %tripled, i32 0)
        %kept = load volatile i32, ptr addrspace(5) %dynamic
        %both = add i32 %inner, %kept
        br label %done
      done:
        %rest = phi i32 [%both, %again], [1, %0]
        %a = load volatile i32, ptr addrspace(5) %last
        %b = load volatile i32, ptr addrspace(5) %aligned
        %sum = add i32 %a, %b
        %all = xor i32 %sum, %rest
        ret i32 %all
      }\n";
    let text = kernel("", "%depth = and i32 %id, 3\n%result = call i32 @f(i32 %id, i32 %depth)") + callee;
    let launch = swell_emu::Launch { stack_bytes: Some(12_000), ..launch() };
    for (gpu, level) in GPUS.into_iter().flat_map(|gpu| [(gpu, Level::O0), (gpu, Level::O3)]) {
        let outcome = swell_emu::emulate(&compile(&text, gpu, level).unwrap(), &launch, &Default::default());
        let expected = (0..LANES).map(|id| id ^ if id % 4 == 0 { 1 } else { ((3 * id) ^ 1) + 7 });
        assert_eq!(results(outcome.unwrap()), Vec::from_iter(expected), "{gpu} {level:?}");
    }
}

const OVERWRITE_STACK: &str = "define void @overwrite_stack() noinline {
    %s = alloca [16 x i32], addrspace(5)
    call void @llvm.memset(ptr addrspace(5) %s, i8 -1, i32 64, i1 true)
    ret void }";

#[test]
fn lanes_that_free_their_dynamic_objects_leave_those_of_the_others() {
    let body = "%count = add i32 %seed, 3
        %saved = call ptr addrspace(5) @llvm.stacksave.p5()
        %first = alloca i32, i32 %count, addrspace(5)
        store volatile i32 %id, ptr addrspace(5) %first
        %odd = trunc i32 %id to i1
        br i1 %odd, label %free, label %join
      free:
        call void @llvm.stackrestore.p5(ptr addrspace(5) %saved)
        call void @overwrite_stack()
        br label %join
      join:
        %second = alloca i32, i32 %count, addrspace(5)
        store volatile i32 500, ptr addrspace(5) %second
        call void @overwrite_stack()
        %chosen = select i1 %odd, ptr addrspace(5) %second, ptr addrspace(5) %first
        %result = load volatile i32, ptr addrspace(5) %chosen";
    check_lanes(&GPUS, &(kernel("", body) + OVERWRITE_STACK), |id| if id % 2 == 1 { 500 } else { id });
}

/// 200 turns of 256 bytes would outgrow the stack that a launch gets.
#[test]
fn a_loop_that_frees_on_two_paths_does_not_grow_the_stack() {
    let body = "%count = add i32 %seed, 64
        br label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %latch]
        %saved = call ptr addrspace(5) @llvm.stacksave.p5()
        %array = alloca i32, i32 %count, addrspace(5)
        store volatile i32 %i, ptr addrspace(5) %array
        %mixed = add i32 %i, %id
        %odd = trunc i32 %mixed to i1
        br i1 %odd, label %early, label %late
      early:
        call void @llvm.stackrestore.p5(ptr addrspace(5) %saved)
        call void @overwrite_stack()
        br label %latch
      late:
        %kept = load volatile i32, ptr addrspace(5) %array
        call void @llvm.stackrestore.p5(ptr addrspace(5) %saved)
        br label %latch
      latch:
        %result = phi i32 [0, %early], [%kept, %late]
        %next = add i32 %i, 1
        %more = icmp ult i32 %next, 200
        br i1 %more, label %loop, label %exit
      exit:";
    check_lanes(&GPUS, &(kernel("", body) + OVERWRITE_STACK), |id| if id % 2 == 1 { 199 } else { 0 });
}

#[test]
fn scalar_effects_wait_for_a_lane() {
    let effects = [
        r#"call void asm sideeffect "s_endpgm", ""()"#,
        r#"call void asm sideeffect "s_trap 1", ""()"#,
        "call void @llvm.amdgcn.endpgm()",
        "call void @llvm.trap()",
        "%huge = alloca i32, i32 4000, addrspace(5)\nstore volatile i32 0, ptr addrspace(5) %huge",
    ];
    for effect in effects {
        let body = format!(
            "%never = icmp ugt i32 %id, 900
            br i1 %never, label %then, label %join
          then:
            {effect}
            br label %join
          join:
            call void @overwrite_stack()
            %result = add i32 %id, 1"
        );
        check_lanes(&GPUS, &(kernel("", &body) + OVERWRITE_STACK), |id| id + 1);
    }
}

/// Firmware that cannot preload arguments starts 256 bytes earlier, and must find code that loads them.
#[test]
fn inreg_arguments_are_preloaded_with_a_fallback() {
    let text = kernel(
        "",
        "%wide = zext i16 %small to i32\n%sum = add i32 %wide, %late\n%result = add i32 %sum, %id",
    )
    .replace("%out)", "inreg %out, i8 inreg %unused, i16 inreg %small, i32 %late)");
    let mut launch = launch();
    launch.args.extend([vec![9], vec![7, 1], vec![0, 0, 1, 0]].map(Arg::Value));
    let code = compile(&text, "gfx942", Level::O3).unwrap();
    let mut descriptor = swell_object::CodeObject::read(&code).unwrap().kernels[0].descriptor;
    assert_eq!(descriptor.get(Field::KERNARG_PRELOAD_LENGTH), 3);
    let place = code.windows(descriptor.0.len()).position(|bytes| bytes == descriptor.0).unwrap();
    descriptor.set(Field::KERNARG_PRELOAD_LENGTH, 0u32);
    let mut on_old_firmware = code.clone();
    on_old_firmware[place..][..descriptor.0.len()].copy_from_slice(&descriptor.0);
    for code in [code, on_old_firmware] {
        let outcome = swell_emu::emulate(&code, &launch, &Default::default()).unwrap();
        assert_eq!(results(outcome), Vec::from_iter(0x1_0107..0x1_0107 + LANES));
    }
}

/// The hardware takes the memory of a flat access from its base, which must not leave the object.
#[test]
fn a_negative_index_after_a_constant_offset() {
    let body = "%array = alloca [32 x i32], addrspace(5)
        %flat = addrspacecast ptr addrspace(5) %array to ptr
        %back = or i32 %id, -16
        %result = call i32 @through(ptr %flat, i32 %back)";
    let through = "define i32 @through(ptr %p, i32 %back) noinline {
        %q = getelementptr inbounds [16 x i32], ptr %p, i32 1, i32 %back
        store volatile i32 %back, ptr %q
        %value = load volatile i32, ptr %q
        ret i32 %value }";
    check(&(kernel("", body) + through));
}
