//! Modules that tempt the optimizer into quadratic time. The text of each grows linearly with its size.

/// Gives the module of a size.
pub type Writer = fn(usize) -> String;

/// Each with its usual size, which is of some thousand instructions.
pub const SHAPES: &[(&str, usize, Writer)] = &[
    ("nested_ifs", 400, nested_ifs),
    ("nested_loops", 20, nested_loops),
    ("long_sum", 1000, long_sum),
    ("stores_between_branches", 400, stores_between_branches),
    ("many_calls", 400, many_calls),
    ("wide_struct", 500, wide_struct),
    ("copy_chain", 500, copy_chain),
    ("busy_loop", 400, busy_loop),
    ("many_exits", 500, many_exits),
    ("short_loops", 200, short_loops),
    ("half_pairs", 300, half_pairs),
    ("many_globals", 1000, many_globals),
];

const GLOBAL: &str = "ptr addrspace(1)";
const PRIVATE: &str = "ptr addrspace(5)";

/// `%t` and `%v0` are divergent, `%n` is uniform, and `%out` may alias `%in`. `result` is kept alive.
fn kernel(body: &str, result: &str) -> String {
    format!(
        "define amdgpu_kernel void @k({GLOBAL} %out, {GLOBAL} %in, i32 %n) {{
        entry:
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          %pin = getelementptr i32, {GLOBAL} %in, i32 %t
          %pout = getelementptr i32, {GLOBAL} %out, i32 %t
          %v0 = load i32, {GLOBAL} %pin
          {body}
          store i32 {result}, {GLOBAL} %pout
          ret void
        }}\n"
    )
}

/// The text for each `i` below `size`, which is also given `i + 1`.
fn repeat(size: usize, text: impl Fn(usize, usize) -> String) -> String {
    (0..size).map(|i| text(i, i + 1) + "\n").collect()
}

/// A kernel whose steps each make `%v{j}` from `%v{i}`.
fn chain(size: usize, step: impl Fn(usize, usize) -> String) -> String {
    kernel(&repeat(size, step), &format!("%v{size}"))
}

/// Each test is under all earlier ones.
fn nested_ifs(size: usize) -> String {
    let down = repeat(size, |i, j| {
        format!(
            "%c{i} = icmp ult i32 %n, {}  br i1 %c{i}, label %then{i}, label %join{i}
            then{i}: %v{j} = load volatile i32, {GLOBAL} %pin",
            1_000_000 - i
        )
    });
    let up = repeat(size, |_, j| {
        format!("br label %join{0}  join{0}: store volatile i32 {j}, {GLOBAL} %pout", size - j)
    });
    kernel(&(down + &up), "%v0")
}

fn nested_loops(size: usize) -> String {
    let down = repeat(size, |i, j| {
        let before = if i == 0 { "entry".into() } else { format!("head{}", i - 1) };
        format!(
            "br label %head{i}
            head{i}: %i{i} = phi i32 [ 0, %{before} ], [ %next{i}, %latch{i} ]
            %m{i} = mul i32 %n, {j}  %x{i} = xor i32 %i{i}, %m{i}  store volatile i32 %x{i}, {GLOBAL} %pout"
        )
    });
    let up = repeat(size, |_, j| {
        let i = size - j;
        format!(
            "br label %latch{i}
            latch{i}: %next{i} = add nsw i32 %i{i}, 1  %c{i} = icmp slt i32 %next{i}, %n
            br i1 %c{i}, label %head{i}, label %after{i}
            after{i}:"
        )
    });
    kernel(&(down + &up), &format!("%x{}", size - 1))
}

fn long_sum(size: usize) -> String {
    chain(size, |i, j| {
        format!(
            "%l{i} = load volatile i32, {GLOBAL} %pin  %s{i} = add i32 %v{i}, %l{i}  %v{j} = add i32 %s{i}, {j}"
        )
    })
}

/// Each load must be held against all earlier stores.
fn stores_between_branches(size: usize) -> String {
    chain(size, |i, j| {
        format!(
            "%c{i} = icmp ult i32 %v{i}, %n  br i1 %c{i}, label %then{i}, label %join{i}
            then{i}: %to{i} = getelementptr i32, {GLOBAL} %pout, i32 {j}  store i32 %v{i}, {GLOBAL} %to{i}
            br label %join{i}
            join{i}: %from{i} = getelementptr i32, {GLOBAL} %pout, i32 -{j}  %l{i} = load i32, {GLOBAL} %from{i}
            %v{j} = mul i32 %v{i}, %l{i}"
        )
    })
}

/// Of a small function with a branch and a variable, all in one block.
fn many_calls(size: usize) -> String {
    chain(size, |i, j| format!("%v{j} = call i32 @step(i32 %v{i}, {GLOBAL} %pout)"))
        + &format!(
            "define internal i32 @step(i32 %x, {GLOBAL} %p) {{
              %slot = alloca i32, addrspace(5)  store i32 %x, {PRIVATE} %slot
              %c = icmp slt i32 %x, 7  br i1 %c, label %then, label %join
            then: %l = load volatile i32, {GLOBAL} %p  store i32 %l, {PRIVATE} %slot  br label %join
            join: %y = load i32, {PRIVATE} %slot  %r = mul i32 %y, %y  ret i32 %r
            }}"
        )
}

/// One variable with many fields.
fn wide_struct(size: usize) -> String {
    let fields = repeat(size, |i, j| {
        format!(
            "%to{i} = getelementptr i32, {PRIVATE} %all, i32 {i}  store i32 %v{i}, {PRIVATE} %to{i}
            %from{i} = getelementptr i32, {PRIVATE} %all, i32 {}  %l{i} = load i32, {PRIVATE} %from{i}
            %m{i} = mul i32 %v{i}, %l{i}  %v{j} = xor i32 %m{i}, %t",
            i.saturating_sub(3)
        )
    });
    kernel(&format!("%all = alloca [{size} x i32], addrspace(5)\n{fields}"), &format!("%v{size}"))
}

/// Variables that are each a copy of the one before, with a field changed.
fn copy_chain(size: usize) -> String {
    let variables = repeat(size + 1, |i, _| format!("%a{i} = alloca [4 x i32], addrspace(5)"));
    let first = format!("call void @llvm.memcpy.p5.p1.i64({PRIVATE} %a0, {GLOBAL} %pin, i64 16, i1 false)\n");
    let copies = repeat(size, |i, j| {
        format!(
            "call void @llvm.memcpy.p5.p5.i64({PRIVATE} %a{j}, {PRIVATE} %a{i}, i64 16, i1 false)
            %at{i} = getelementptr i32, {PRIVATE} %a{j}, i32 {}  %l{i} = load i32, {PRIVATE} %at{i}
            %v{j} = mul i32 %v{i}, %l{i}  store i32 %v{j}, {PRIVATE} %at{i}",
            i % 4
        )
    });
    kernel(&(variables + &first + &copies), &format!("%v{size}"))
}

/// A loop around `body`, which starts in the block `loop` and may leave for `exit`.
fn in_loop(body: &str) -> String {
    format!(
        "br label %loop
        loop: %i = phi i32 [ 0, %entry ], [ %next, %latch ]
        {body}
        br label %latch
        latch: %next = add nsw i32 %i, 1  %more = icmp slt i32 %next, %n  br i1 %more, label %loop, label %exit
        exit:"
    )
}

/// One loop that reads and writes many invariant addresses.
fn busy_loop(size: usize) -> String {
    let body = repeat(size, |i, j| {
        format!(
            "%from{i} = getelementptr i32, {GLOBAL} %pin, i32 {j}  %l{i} = load i32, {GLOBAL} %from{i}
            %m{i} = mul i32 %l{i}, %i  %v{j} = xor i32 %v{i}, %m{i}
            %to{i} = getelementptr i32, {GLOBAL} %pout, i32 {j}  store i32 %v{j}, {GLOBAL} %to{i}"
        )
    });
    kernel(&in_loop(&body), &format!("%v{size}"))
}

/// One loop with many ways out, each with its own result.
fn many_exits(size: usize) -> String {
    let body = repeat(size, |i, j| {
        format!(
            "%v{j} = load volatile i32, {GLOBAL} %in  br label %test{i}
            test{i}: %c{i} = icmp eq i32 %v{j}, %i  br i1 %c{i}, label %exit, label %on{i}
            on{i}:"
        )
    });
    let results = repeat(size, |i, _| format!(", [ %v{i}, %test{i} ]"));
    kernel(&format!("{} %r = phi i32 [ 0, %latch ] {results}", in_loop(&body)), "%r")
}

/// Loops in a row, each to be rotated and unrolled.
fn short_loops(size: usize) -> String {
    chain(size, |i, j| {
        format!(
            "br label %before{i}
            before{i}: br label %head{i}
            head{i}: %i{i} = phi i32 [ 0, %before{i} ], [ %next{i}, %body{i} ]
            %v{j} = phi i32 [ %v{i}, %before{i} ], [ %w{i}, %body{i} ]
            %c{i} = icmp slt i32 %i{i}, 3  br i1 %c{i}, label %body{i}, label %after{i}
            body{i}: %m{i} = mul i32 %v{j}, %v{j}  %w{i} = xor i32 %m{i}, %i{i}  %next{i} = add i32 %i{i}, 1
            br label %head{i}
            after{i}:"
        )
    })
}

/// Two long chains of halves that could be packed, with a store of each step.
fn half_pairs(size: usize) -> String {
    let lane = |name: &str, i: usize, j: usize, offset: usize| {
        format!(
            "%{name}m{i} = fmul half %{name}{i}, %{name}{i}  %{name}{j} = fadd half %{name}m{i}, %{name}0
            %{name}p{i} = getelementptr half, {GLOBAL} %pout, i32 {offset}  store half %{name}{j}, {GLOBAL} %{name}p{i}\n"
        )
    };
    let start = "%pair = bitcast i32 %v0 to <2 x half>
        %a0 = extractelement <2 x half> %pair, i32 0  %b0 = extractelement <2 x half> %pair, i32 1\n";
    let steps = repeat(size, |i, j| lane("a", i, j, 2 * j) + &lane("b", i, j, 2 * j + 1));
    kernel(&format!("{start}{steps}"), "%v0")
}

/// Half of them are never written, and a few have equal contents.
fn many_globals(size: usize) -> String {
    let code = chain(size, |i, j| {
        let store = if i % 2 == 0 { format!("store i32 %v{j}, {GLOBAL} @g{i}") } else { String::new() };
        format!(
            "%l{i} = load i32, {GLOBAL} @g{i}  %m{i} = mul i32 %v{i}, %v{i}  %v{j} = xor i32 %m{i}, %l{i}  {store}"
        )
    });
    code + &repeat(size, |i, _| format!("@g{i} = internal unnamed_addr addrspace(1) global i32 {}", i / 4))
}
