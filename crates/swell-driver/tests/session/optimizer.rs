//! Kernels that tempt the optimizer into a false assumption, each with the results that it must give.

use swell_driver::{Emit, Level, Options, Session, Source};
use swell_emu::{Arg, Array, Launch};

const LANES: u32 = 64;
/// The kernel's argument `%n`.
const N: u32 = 5;

/// The word at an index of `%in`.
fn input(index: u32) -> u32 {
    (index * 37 + 11) % 101
}

/// Runs `code` with `%t` as the lane, `%x` as `in[t]` and `%o` as the address of `out[t]`.
fn check(globals: &str, code: &str, expected: impl Fn(u32) -> u32) {
    let text = format!(
        "{globals}
        define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) noalias %in, i32 %n) {{
        entry:
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          %own = getelementptr inbounds i32, ptr addrspace(1) %in, i32 %t
          %x = load i32, ptr addrspace(1) %own
          %o = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %t
          {code}
          ret void
        }}"
    );
    let buffer = |words: Vec<u32>| {
        let contents = Array::of_bytes(words.into_iter().flat_map(u32::to_le_bytes).collect());
        Arg::Buffer { contents, expected: None }
    };
    let words = (0..1024).map(input).collect();
    let args = vec![buffer(vec![0; 1024]), buffer(words), Arg::Value(N.to_le_bytes().into())];
    let launch = Launch { kernel: "k".into(), grid: [1; 3], block: [LANES, 1, 1], args, ..Launch::default() };
    let expected: Vec<u32> = (0..LANES).map(expected).collect();
    for (gpu, level) in [("gfx1100", Level::O0), ("gfx1100", Level::O3), ("gfx942", Level::O3)] {
        let mut options = Options::default();
        (options.gpu, options.level) = (Some(gpu.into()), level);
        (options.emit, options.threads, options.verify) = (Emit::Hsaco, 1, true);
        let mut session = Session::new(options).unwrap();
        session.set_sources([Source::new("k.ll", text.as_str())]);
        let code = session.compile().unwrap_or_else(|error| panic!("{error}\n{text}")).output;
        let outcome = swell_emu::emulate(&code, &launch, &Default::default());
        let bytes = outcome.unwrap_or_else(|fault| panic!("{fault}\n{text}")).buffers.remove(0).unwrap();
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        assert_eq!(words.take(expected.len()).collect::<Vec<_>>(), expected, "{gpu} at {level:?}\n{text}");
    }
}

#[test]
fn an_inner_loop_keeps_its_counter_when_the_outer_one_is_unrolled() {
    // The inner loop's header branches on its counter, and is too long to be unrolled itself.
    for (test, skipped) in [("ne i32 %i, 0", 0..1), ("ugt i32 %i, 2", 0..3), ("ult i32 %i, 390", 390..400)] {
        let code = format!(
            "br label %outer
            outer:
              %round = phi i32 [0, %entry], [%round1, %after]
              %total = phi i32 [0, %entry], [%sum1, %after]
              br label %inner
            inner:
              %next = phi i32 [1, %outer], [%next1, %join]
              %i = phi i32 [0, %outer], [%next, %join]
              %sum = phi i32 [%total, %outer], [%sum1, %join]
              %counts = icmp {test}
              br i1 %counts, label %get, label %join
            get:
              %at = add i32 %i, %t
              %p = getelementptr i32, ptr addrspace(1) %in, i32 %at
              %v = load i32, ptr addrspace(1) %p
              br label %join
            join:
              %term = phi i32 [%v, %get], [0, %inner]
              %sum1 = add i32 %sum, %term
              %next1 = add i32 %next, 1
              %goes = icmp ult i32 %next, 400
              br i1 %goes, label %inner, label %after
            after:
              %round1 = add i32 %round, 1
              %again = icmp ult i32 %round1, 2
              br i1 %again, label %outer, label %done
            done:
              store i32 %sum1, ptr addrspace(1) %o"
        );
        check("", &code, |t| (0..400).filter(|i| !skipped.contains(i)).map(|i| 2 * input(i + t)).sum());
    }
}

#[test]
fn a_copy_of_constant_memory_outlasts_its_source() {
    // Only iteration `t % 3` copies its row. The word is read in every iteration, or after the last.
    for (inside, after) in [
        ("load i32, ptr addrspace(5) %e", "add i32 %v, 0"),
        ("add i32 0, 0", "load i32, ptr addrspace(5) %e"),
    ] {
        let code = format!(
            "%a = alloca [40 x i32], addrspace(5)
              %j = urem i32 %t, 40
              %e = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %j
              %wanted = urem i32 %t, 3
              br label %loop
            loop:
              %i = phi i32 [0, %entry], [%i1, %next]
              %row = getelementptr inbounds [40 x i32], ptr addrspace(1) %in, i32 %i
              %first = load i32, ptr addrspace(1) %row
              %is_wanted = icmp eq i32 %i, %wanted
              %is_word = icmp ult i32 %first, 101
              %takes = and i1 %is_wanted, %is_word
              br i1 %takes, label %copy, label %next
            copy:
              call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) align 4 %a, ptr addrspace(1) align 4 %row, i64 160, i1 false)
              br label %next
            next:
              %v = {inside}
              %i1 = add i32 %i, 1
              %goes = icmp ult i32 %i1, %n
              br i1 %goes, label %loop, label %done
            done:
              %r = {after}
              store i32 %r, ptr addrspace(1) %o"
        );
        check("", &code, |t| input(t % 3 * 40 + t % 40));
    }
}

#[test]
fn the_source_of_a_copy_that_is_not_made_is_not_read() {
    let code = "%a = alloca [40 x i32], addrspace(5)
          %is_even = icmp ult i32 %t, 32
          %far = select i1 %is_even, i64 0, i64 1000000000000
          %source = getelementptr i32, ptr addrspace(1) %in, i64 %far
          br i1 %is_even, label %copy, label %next
        copy:
          call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) align 4 %a, ptr addrspace(1) align 4 %source, i64 160, i1 false)
          br label %next
        next:
          %j = urem i32 %t, 40
          %e = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %j
          %v = load i32, ptr addrspace(5) %e
          %r = select i1 %is_even, i32 %v, i32 7
          store i32 %r, ptr addrspace(1) %o";
    check("", code, |t| if t < 32 { input(t) } else { 7 });
}

#[test]
fn an_index_into_a_copy_wraps_as_a_private_address_does() {
    let code = "%a = alloca [40 x i32], addrspace(5)
        call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) align 4 %a, ptr addrspace(1) align 4 %in, i64 160, i1 false)
        %j = urem i32 %t, 40
        %high = shl i32 %n, 30
        %index = or i32 %j, %high
        %e = getelementptr i32, ptr addrspace(5) %a, i32 %index
        %v = load i32, ptr addrspace(5) %e
        store i32 %v, ptr addrspace(1) %o";
    check("", code, |t| input(t % 40));
}

#[test]
fn an_index_into_an_array_in_registers_wraps_as_a_private_address_does() {
    let code = "%a = alloca [4 x i32], addrspace(5)
        %row = load <4 x i32>, ptr addrspace(1) %in
        store <4 x i32> %row, ptr addrspace(5) %a
        %high = shl i32 %t, 30
        %j = and i32 %t, 1
        %index = or i32 %j, %high
        %e = getelementptr i32, ptr addrspace(5) %a, i32 %index
        store i32 7, ptr addrspace(5) %e
        %next = getelementptr i32, ptr addrspace(5) %e, i32 2
        %v = load i32, ptr addrspace(5) %next
        %first = load i32, ptr addrspace(5) %a
        %r = add i32 %v, %first
        store i32 %r, ptr addrspace(1) %o";
    check("", code, |t| input(2 + t % 2) + if t % 2 == 0 { 7 } else { input(0) });
}

/// Each makes `%f` a flat pointer to the first of eight words, which lie at address zero of their space.
const NARROW_ARRAYS: [(&str, &str); 2] = [
    ("@s = internal addrspace(3) global [8 x i32] poison", "%f = addrspacecast ptr addrspace(3) @s to ptr"),
    ("", "%s = alloca [8 x i32], addrspace(5)  %f = addrspacecast ptr addrspace(5) %s to ptr"),
];
const FILL: &str =
    "call void @llvm.memcpy.p0.p1.i64(ptr align 4 %f, ptr addrspace(1) align 4 %in, i64 32, i1 false)
    fence syncscope(\"workgroup\") acq_rel";

#[test]
fn a_flat_pointer_may_pass_the_start_of_its_array() {
    for (globals, array) in NARROW_ARRAYS {
        for test in ["uge ptr %q, %f", "ne ptr %q, %before", "sgt i64 %distance, -1"] {
            let code = format!(
                "{array}  {FILL}
                  %before = getelementptr i32, ptr %f, i64 -1
                  %k = and i32 %t, 7
                  %last = getelementptr i32, ptr %f, i32 %k
                  br label %loop
                loop:
                  %p = phi ptr [%last, %entry], [%q, %loop]
                  %sum = phi i32 [0, %entry], [%sum1, %loop]
                  %v = load i32, ptr %p
                  %sum1 = add i32 %sum, %v
                  %q = getelementptr i32, ptr %p, i64 -1
                  %here = ptrtoint ptr %q to i64
                  %start = ptrtoint ptr %f to i64
                  %distance = sub i64 %here, %start
                  %goes = icmp {test}
                  br i1 %goes, label %loop, label %done
                done:
                  store i32 %sum1, ptr addrspace(1) %o"
            );
            check(globals, &code, |t| (0..=t % 8).map(input).sum());
        }
    }
}

#[test]
fn a_flat_pointer_outside_its_array_can_be_passed_on() {
    let callee = "define i32 @get(ptr %p, i64 %i) noinline {
        %q = getelementptr i8, ptr %p, i64 %i  %v = load i32, ptr %q  ret i32 %v }";
    for (globals, array) in NARROW_ARRAYS {
        for distance in [1_i64, 20, -(1 << 32)] {
            let code = format!(
                "{array}  {FILL}
                %is_five = icmp eq i32 %n, 5
                %d = select i1 %is_five, i64 {distance}, i64 0
                %minus = sub i64 0, %d
                %base = getelementptr i8, ptr %f, i64 %minus
                %v = call i32 @get(ptr %base, i64 %d)
                %third = getelementptr i8, ptr %base, i64 {}
                %w = load i32, ptr %third
                %is_start = icmp eq ptr %base, %f
                %sum = add i32 %v, %w
                %r = select i1 %is_start, i32 0, i32 %sum
                store i32 %r, ptr addrspace(1) %o",
                distance + 8
            );
            check(&format!("{globals}\n{callee}"), &code, |_| input(0) + input(2));
        }
    }
}

#[test]
fn a_flat_null_stays_zero_beside_a_narrow_pointer() {
    for ((globals, array), space) in NARROW_ARRAYS.into_iter().zip(["shared", "private"]) {
        let tests = [
            "%bits = ptrtoint ptr %q to i64  %is_null = icmp eq i64 %bits, 5".into(),
            "%is_null = icmp eq ptr %q, inttoptr (i64 5 to ptr)".into(),
            format!("%inside = call i1 @llvm.amdgcn.is.{space}(ptr %p)  %is_null = xor i1 %inside, true"),
        ];
        for test in tests {
            let code = format!(
                "{array}
                %is_odd = trunc i32 %t to i1
                %p = select i1 %is_odd, ptr %f, ptr null
                %q = getelementptr i8, ptr %p, i32 %n
                {test}
                %r = zext i1 %is_null to i32
                store i32 %r, ptr addrspace(1) %o"
            );
            check(globals, &code, |t| 1 - t % 2);
        }
    }
}

const SCOPES: &str = "!0 = distinct !{!0}  !1 = distinct !{!1, !0}  !2 = !{!1}
    !3 = !{!\"named\", !0}  !4 = !{!3}";
const DECLARE: &str = "call void @llvm.experimental.noalias.scope.decl(metadata !2)";

/// Even iterations read `p[0]` and write `p[1]`. Odd ones write `p[0]` and read nothing.
fn alternating(declare: &str, list: &str) -> String {
    format!(
        "%odd = and i32 %i, 1
          %reads = icmp eq i32 %odd, 0
          %slot = xor i32 %odd, 1
          %target = getelementptr i32, ptr addrspace(1) %p, i32 %slot
          {declare}
          br i1 %reads, label %read, label %write
        read:
          %v = load i32, ptr addrspace(1) %p, !alias.scope {list}
          br label %write
        write:
          %term = phi i32 [0, %step], [%v, %read]
          %new = mul i32 %i, 1000
          store i32 %new, ptr addrspace(1) %target, !noalias {list}"
    )
}

#[test]
fn an_alias_scope_speaks_of_one_iteration() {
    let callee = |declare, list| {
        let code = alternating(declare, list);
        format!("define internal i32 @f(ptr addrspace(1) %p, i32 %i) {{ step: {code}  ret i32 %term }}")
    };
    let call = "%term = call i32 @f(ptr addrspace(1) %p, i32 %i)  br label %write  write:";
    let forms = [
        (String::new(), alternating(DECLARE, "!2")),
        (callee(DECLARE, "!2"), call.into()),
        (callee("", "!2"), call.into()),
        (callee("", "!4"), call.into()),
    ];
    for (functions, step) in forms {
        for trips in ["%n", "5"] {
            let code = format!(
                "%pairs = getelementptr i32, ptr addrspace(1) %out, i32 64
                  %p = getelementptr [2 x i32], ptr addrspace(1) %pairs, i32 %t
                  store i32 %x, ptr addrspace(1) %p
                  br label %step
                step:
                  %i = phi i32 [0, %entry], [%i1, %write]
                  %sum = phi i32 [0, %entry], [%sum1, %write]
                  {step}
                  %sum1 = add i32 %sum, %term
                  %i1 = add i32 %i, 1
                  %goes = icmp ult i32 %i1, {trips}
                  br i1 %goes, label %step, label %done
                done:
                  store i32 %sum1, ptr addrspace(1) %o"
            );
            check(&format!("{functions}\n{SCOPES}"), &code, |t| input(t) + 4000);
        }
    }
}

#[test]
fn a_store_is_read_by_the_next_instance_of_its_scope() {
    // Each iteration reads what the one before wrote, through a uniform address or the lane's own.
    for lane in ["0", "%t"] {
        let code = format!(
            "%rows = getelementptr i32, ptr addrspace(1) %out, i32 64
              %p = getelementptr [8 x i32], ptr addrspace(1) %rows, i32 {lane}
              br label %loop
            loop:
              %i = phi i32 [0, %entry], [%i1, %loop]
              %i1 = add i32 %i, 1
              {DECLARE}
              %source = getelementptr i32, ptr addrspace(1) %p, i32 %i
              %target = getelementptr i32, ptr addrspace(1) %p, i32 %i1
              %v = load i32, ptr addrspace(1) %source, !alias.scope !2
              %w = add i32 %v, %n
              store i32 %w, ptr addrspace(1) %target, !noalias !2
              %goes = icmp ult i32 %i1, %n
              br i1 %goes, label %loop, label %done
            done:
              store i32 %w, ptr addrspace(1) %o"
        );
        let code = if lane == "0" {
            format!(
                "%first = icmp eq i32 %t, 0  br i1 %first, label %start, label %end  start: {}  br label %end  end:",
                code.replace("%entry", "%start")
            )
        } else {
            code
        };
        check(SCOPES, &code, |t| if lane == "0" && t != 0 { 0 } else { N * N });
    }
}

#[test]
fn the_lanes_of_a_wave_take_turns_at_a_lock() {
    let tries = [
        "%pair = cmpxchg ptr addrspace(1) %lock, i32 0, i32 1 acquire monotonic  %got = extractvalue {i32, i1} %pair, 1",
        "%old = atomicrmw xchg ptr addrspace(1) %lock, i32 1 acquire  %got = icmp eq i32 %old, 0",
    ];
    let work = "%v = load i32, ptr addrspace(1) %out
        %w = add i32 %v, %x
        store i32 %w, ptr addrspace(1) %out
        %unused = atomicrmw sub ptr addrspace(1) %lock, i32 1 release";
    let spellings = [
        // A flag that is tested at the bottom, at the top, and in a variable.
        "br label %try
         try: TRY  br i1 %got, label %mine, label %again
         mine: WORK  br label %again
         again: %over = phi i1 [true, %mine], [false, %try]  br i1 %over, label %done, label %try",
        "br label %top
         top: %over = phi i32 [0, %entry], [1, %mine], [%over, %try]
           %goes = icmp eq i32 %over, 0  br i1 %goes, label %try, label %done
         try: TRY  br i1 %got, label %mine, label %top
         mine: WORK  br label %top",
        "%flag = alloca i1, addrspace(5)  store i1 false, ptr addrspace(5) %flag  br label %top
         top: %over = load i1, ptr addrspace(5) %flag  br i1 %over, label %done, label %try
         try: TRY  br i1 %got, label %mine, label %again
         mine: WORK  store i1 true, ptr addrspace(5) %flag  br label %again
         again: br label %top",
        // `break`, with and without a pause between tries.
        "br label %try  try: TRY  br i1 %got, label %mine, label %try  mine: WORK  br label %done",
        "br label %try
         try: TRY  br i1 %got, label %mine, label %pause
         pause: call void @llvm.amdgcn.s.sleep(i32 1)  br label %try
         mine: WORK  br label %done",
        // Without optimization, the address and the results pass through variables.
        "%first = alloca ptr addrspace(1), addrspace(5)  %result = alloca i32, addrspace(5)
           %ignored = alloca i32, addrspace(5)
           store ptr addrspace(1) %lock, ptr addrspace(5) %first  br label %try
         try: %same = load ptr addrspace(1), ptr addrspace(5) %first
           %seen = atomicrmw xchg ptr addrspace(1) %same, i32 1 acquire
           store i32 %seen, ptr addrspace(5) %result  %kept = load i32, ptr addrspace(5) %result
           %got = icmp eq i32 %kept, 0  br i1 %got, label %mine, label %try
         mine: WORK  store i32 %unused, ptr addrspace(5) %ignored
           br label %done",
        // Reading until the lock looks free, before each try.
        "br label %look
         look: %seen = load atomic i32, ptr addrspace(1) %lock monotonic, align 4
           %is_held = icmp ne i32 %seen, 0  br i1 %is_held, label %look, label %try
         try: TRY  br i1 %got, label %mine, label %look
         mine: WORK  br label %done",
    ];
    let total: u32 = (0..LANES).map(input).sum();
    for (spelling, attempt) in spellings.iter().flat_map(|spelling| tries.map(|attempt| (spelling, attempt)))
    {
        let code = spelling.replace("TRY", attempt).replace("WORK", work);
        let code = format!("%lock = getelementptr i32, ptr addrspace(1) %out, i32 1  {code}  done:");
        check("", &code, |t| if t == 0 { total } else { 0 });
    }
}

#[test]
fn the_lanes_of_a_wave_are_served_by_their_tickets() {
    let code = "%tickets = getelementptr i32, ptr addrspace(1) %out, i32 1
          %serving = getelementptr i32, ptr addrspace(1) %out, i32 2
          %ticket = atomicrmw add ptr addrspace(1) %tickets, i32 1 monotonic
          br label %wait
        wait:
          %now = load atomic i32, ptr addrspace(1) %serving acquire, align 4
          %is_mine = icmp eq i32 %now, %ticket
          br i1 %is_mine, label %mine, label %wait
        mine:
          %v = load i32, ptr addrspace(1) %out
          %w = add i32 %v, %x
          store i32 %w, ptr addrspace(1) %out
          %unused = atomicrmw add ptr addrspace(1) %serving, i32 1 release";
    let results = [(0..LANES).map(input).sum(), LANES, LANES];
    check("", code, |t| results.get(t as usize).copied().unwrap_or(0));
}

#[test]
fn a_convergent_operation_before_an_exit_stays_in_its_iteration() {
    let code = "%key = and i32 %t, 3
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%i1, %again]
          %is_mine = icmp eq i32 %i, %key
          br i1 %is_mine, label %mine, label %again
        mine:
          %first = call i32 @llvm.amdgcn.readfirstlane(i32 %t)
          %low = and i32 %first, 3
          store i32 %low, ptr addrspace(1) %o
          br label %again
        again:
          %over = phi i1 [true, %mine], [false, %loop]
          %i1 = add i32 %i, 1
          br i1 %over, label %done, label %loop
        done:";
    check("", code, |t| t % 4);
}

#[test]
fn a_loop_is_unswitched_on_cases_and_on_parts_of_conditions() {
    for mode in 3..7 {
        let code = format!(
            "%mode = sub i32 %n, {}
              %is_large = icmp ugt i32 %mode, 3
              br label %loop
            loop:
              %i = phi i32 [0, %entry], [%i1, %next]
              %p = getelementptr i32, ptr addrspace(1) %in, i32 %i
              switch i32 %mode, label %test [ i32 3, label %store  i32 5, label %next ]
            test:
              %is_mine = icmp eq i32 %i, %t
              %takes = select i1 %is_mine, i1 %is_large, i1 false
              br i1 %takes, label %store, label %next
            store:
              %v = load i32, ptr addrspace(1) %p
              store i32 %v, ptr addrspace(1) %o
              br label %next
            next:
              %i1 = add i32 %i, 1
              %goes = icmp ult i32 %i1, %n
              br i1 %goes, label %loop, label %done
            done:",
            N as i32 - mode
        );
        check("", &code, |t| match mode {
            3 => input(N - 1),
            4 | 6 if t < N => input(t),
            _ => 0,
        });
    }
}

#[test]
fn a_loop_with_a_joined_exit_test_is_unrolled_to_its_bound() {
    let code = "br label %loop
        loop:
          %i = phi i32 [0, %entry], [%i1, %loop]
          %sum = phi i32 [0, %entry], [%sum1, %loop]
          %p = getelementptr i32, ptr addrspace(1) %in, i32 %i
          %v = load i32, ptr addrspace(1) %p
          %sum1 = add i32 %sum, %v
          %i1 = add nuw nsw i32 %i, 1
          %is_last = icmp ugt i32 %i, 38
          %is_mine = icmp eq i32 %i, %t
          %ends = select i1 %is_last, i1 true, i1 %is_mine
          br i1 %ends, label %done, label %loop, !llvm.loop !0
        done:
          store i32 %sum1, ptr addrspace(1) %o";
    let hints = "!0 = distinct !{!0, !1}  !1 = !{!\"llvm.loop.unroll.enable\"}";
    check(hints, code, |t| (0..=t.min(39)).map(input).sum());
}

#[test]
fn a_noalias_parameter_speaks_of_one_call() {
    // Within a call the two pointers differ, but each call reads what the one before wrote.
    let callee = "define internal void @step(ptr addrspace(1) noalias %from, ptr addrspace(1) noalias %to) {
        %v = load i32, ptr addrspace(1) %from  %w = mul i32 %v, 3  store i32 %w, ptr addrspace(1) %to  ret void }";
    for trips in ["%n", "5"] {
        let code = format!(
            "%pairs = getelementptr i32, ptr addrspace(1) %out, i32 64
              %p = getelementptr [2 x i32], ptr addrspace(1) %pairs, i32 %t
              %one = sub i32 %n, 4
              %q = getelementptr i32, ptr addrspace(1) %p, i32 %one
              store i32 %x, ptr addrspace(1) %p
              br label %loop
            loop:
              %i = phi i32 [0, %entry], [%i1, %loop]
              call void @step(ptr addrspace(1) %p, ptr addrspace(1) %q)
              call void @step(ptr addrspace(1) %q, ptr addrspace(1) %p)
              %i1 = add i32 %i, 1
              %goes = icmp ult i32 %i1, {trips}
              br i1 %goes, label %loop, label %done
            done:
              %r = load i32, ptr addrspace(1) %p
              store i32 %r, ptr addrspace(1) %o"
        );
        check(callee, &code, |t| input(t) * 9_u32.pow(N));
    }
}

#[test]
fn a_tangle_of_gotos_keeps_its_values() {
    const STATES: u32 = 40;
    let other = |state: u32| (state * 17 + 5) % STATES;
    let mut code = String::from(
        "%a = alloca i32, addrspace(5)  %steps = alloca i32, addrspace(5)  %mark = alloca i32, addrspace(5)
        store i32 %x, ptr addrspace(5) %a  store i32 0, ptr addrspace(5) %steps  store i32 0, ptr addrspace(5) %mark
        br label %s0\n",
    );
    for i in 0..STATES {
        // Only some states set the mark, so that its values live across others.
        let mark =
            if i % 5 == 0 { format!("store i32 %w{i}, ptr addrspace(5) %mark") } else { String::new() };
        code += &format!(
            "s{i}: %v{i} = load i32, ptr addrspace(5) %a  %m{i} = mul i32 %v{i}, 75  %w{i} = add i32 %m{i}, {i}
            store i32 %w{i}, ptr addrspace(5) %a  {mark}
            %k{i} = load i32, ptr addrspace(5) %steps  %l{i} = add i32 %k{i}, 1  store i32 %l{i}, ptr addrspace(5) %steps
            %ends{i} = icmp ugt i32 %l{i}, %t  br i1 %ends{i}, label %done, label %t{i}
            t{i}: %b{i} = and i32 %w{i}, 32  %c{i} = icmp eq i32 %b{i}, 0  br i1 %c{i}, label %s{}, label %s{}\n",
            (i + 1) % STATES,
            other(i)
        );
    }
    code += "done: %r = load i32, ptr addrspace(5) %a  %last = load i32, ptr addrspace(5) %mark
        %both = sub i32 %r, %last  %all = add i32 %both, %w0  store i32 %all, ptr addrspace(1) %o";
    check("", &code, |t| {
        let (mut state, mut a, mut mark, mut first) = (0, input(t), 0, 0);
        for _ in 0..=t {
            a = a.wrapping_mul(75).wrapping_add(state);
            mark = if state % 5 == 0 { a } else { mark };
            first = if state == 0 { a } else { first };
            state = if a & 32 == 0 { (state + 1) % STATES } else { other(state) };
        }
        a.wrapping_sub(mark).wrapping_add(first)
    });
}
