//! Code that is short of registers, or uses the stack or all lanes, is right on the emulator.

use std::fmt::Write;

use swell_driver::{Error, Level, Options, Session, Source};
use swell_emu::{Arg, Array, Launch};
use swell_isa::Target;
use swell_object::Field;

const LANES: u32 = 64;
const GPUS: [&str; 3] = ["gfx1100", "gfx942", "gfx1010"];

/// A kernel in which `body` computes `%result` from the lane's `%id` and the uniform `%seed`.
fn kernel(attributes: &str, body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %seed = call i32 @llvm.amdgcn.workgroup.id.x()
          {body}
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %result, ptr addrspace(1) %place
          ret void
        }}\n"
    )
}

fn launch() -> Launch {
    Launch {
        kernel: "k".into(),
        grid: [1; 3],
        block: [LANES, 1, 1],
        args: vec![Arg::Buffer { contents: Array::of_bytes(vec![0; 4 * LANES as usize]), expected: None }],
        ..Launch::default()
    }
}

fn results(outcome: swell_emu::Outcome) -> Vec<u32> {
    outcome.buffers[0]
        .as_ref()
        .unwrap()
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u32::from_le_bytes(bytes))
        .collect()
}

fn compile(text: &str, gpu: &str, level: Level) -> Result<Vec<u8>, Error> {
    let mut options = Options::default();
    (options.gpu, options.level, options.threads) = (Some(gpu.into()), level, 1);
    options.verify = true;
    let mut session = Session::new(options)?;
    session.set_sources([Source::new("k.ll", text)]);
    Ok(session.compile()?.output)
}

#[track_caller]
fn check_against(text: &str, expected: impl Fn(Target) -> Vec<u32>) {
    for (gpu, level) in GPUS.into_iter().flat_map(|gpu| [(gpu, Level::O0), (gpu, Level::O3)]) {
        let code = compile(text, gpu, level).unwrap_or_else(|error| panic!("{error}"));
        let outcome = swell_emu::emulate(&code, &launch(), &Default::default());
        let actual = results(outcome.unwrap_or_else(|fault| panic!("{gpu} {level:?}: {fault}")));
        assert_eq!(actual, expected(Target::from_name(gpu).unwrap()), "{gpu} {level:?}");
    }
}

#[track_caller]
fn check(text: &str) {
    let module = swell_reader::parse(text).unwrap();
    check_against(text, |target| {
        results(swell_emu::interpret(&module, target, &launch(), &Default::default()).unwrap())
    });
}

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
    check(&(kernel("", "%depth = and i32 %id, 3\n%result = call i32 @f(i32 %id, i32 %depth)") + callee));
}

#[test]
fn a_whole_wave_computation_sees_inactive_lanes_and_leaves_them_alone() {
    let body = "%odd = trunc i32 %id to i1
        %square = mul i32 %id, %id
        br i1 %odd, label %then, label %join
      then:
        %all = call i32 @llvm.amdgcn.set.inactive(i32 %id, i32 1000)
        %bumped = add i32 %all, 5
        %neighbour = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %bumped, i32 177, i32 15, i32 15, i1 false)
        %sum = add i32 %neighbour, %all
        %whole = call i32 @llvm.amdgcn.strict.wwm(i32 %sum)
        br label %join
      join:
        %result = phi i32 [%square, %entry], [%whole, %then]";
    check_against(&kernel("", body), |_| {
        (0..LANES).map(|id| if id % 2 == 1 { 1005 + id } else { id * id }).collect()
    });
}

#[test]
fn inline_assembly_runs_on_its_operands() {
    let body = r#"%tied = call i32 asm "", "=v,0"(i32 %id)
        %pair = call {i32, i32} asm "s_add_u32 $1, $3, $4 ; a comment\0A V_LSHLREV_B32 v7, 2, $2\0A v_or_b32 $0, 1, v7", "=&v,=s,v,s,i,~{v7}"(i32 %tied, i32 %seed, i32 900)
        %vector = extractvalue {i32, i32} %pair, 0
        %scalar = extractvalue {i32, i32} %pair, 1
        %result = add i32 %vector, %scalar"#;
    check_against(&kernel("", body), |_| (0..LANES).map(|id| 4 * id + 901).collect());
}

#[test]
fn inline_assembly_that_cannot_be_followed_is_refused() {
    let cases = [
        ("s_branch 4", "=v", "branches and changes of `exec` are not supported"),
        ("v_mov_b32 $0, $3", "=v", "`$3` is not an operand"),
        ("v_nonsense $0", "=v", "v_nonsense"),
        ("", "=x", "the constraint `x` cannot be met"),
    ];
    for (text, constraints, reason) in cases {
        let text = kernel("", &format!(r#"%result = call i32 asm "{text}", "{constraints}"()"#));
        let error = compile(&text, "gfx1100", Level::O0).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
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
