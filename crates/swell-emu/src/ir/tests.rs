use expect_test::{Expect, expect};

use super::*;
use crate::{Arg, Array};

/// Runs `body`, which sets `%r` from the work-item's id `%t`, on `work_items`. Shows each result.
fn check(work_items: u32, body: &str, others: &str, expected: Expect) {
    let text = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
         entry:
           %t = call i32 @llvm.amdgcn.workitem.id.x()
           {body}
           %own = getelementptr i32, ptr addrspace(1) %out, i32 %t
           store i32 %r, ptr addrspace(1) %own
           ret void
         }}
         {others}"
    );
    let module = swell_reader::parse(&text).unwrap();
    let buffer = Arg::Buffer { contents: Array::of_bytes(vec![0; work_items as usize * 4]), expected: None };
    let launch = Launch {
        kernel: "k".into(),
        grid: [1; 3],
        block: [work_items, 1, 1],
        args: vec![buffer],
        ..Launch::default()
    };
    let outcome = interpret(&module, Target::from_name("gfx1100").unwrap(), &launch, &Options::default());
    let show = |outcome: Outcome| {
        let values = outcome.buffers[0].iter().flat_map(|bytes| bytes.chunks(4)).map(crate::memory::from_le);
        format!("{:x?}", values.take(8).collect::<Vec<_>>())
    };
    expected.assert_eq(&outcome.map_or_else(|error| error, show));
}

#[test]
fn lanes_iterate_together_and_meet_after_the_loop() {
    let body = "br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %inside = call i32 @llvm.amdgcn.ballot.i32(i1 true)
          %next = add i32 %i, 1
          %again = icmp ult i32 %i, %t
          br i1 %again, label %loop, label %done
        done:
          %after = call i32 @llvm.amdgcn.ballot.i32(i1 true)
          %high = shl i32 %after, 4
          %r = or i32 %high, %inside";
    check(4, body, "", expect!["[ff, fe, fc, f8]"]);
}

#[test]
fn each_lane_calls_its_own_callee() {
    let body =
        "%odd = trunc i32 %t to i1  %f = select i1 %odd, ptr @twice, ptr @voters  %r = call i32 %f(i32 %t)";
    let others = "define i32 @twice(i32 %x) { %y = shl i32 %x, 1  ret i32 %y }
        define i32 @voters(i32 %x) { %y = call i32 @llvm.amdgcn.ballot.i32(i1 true)  ret i32 %y }";
    check(4, body, others, expect!["[5, 2, 5, 6]"]);
}

#[test]
fn a_barrier_lets_waves_read_each_other() {
    let body = "%mine = getelementptr i32, ptr addrspace(3) @lds, i32 %t
        store i32 %t, ptr addrspace(3) %mine
        call void @llvm.amdgcn.s.barrier()
        %peer = xor i32 %t, 63
        %theirs = getelementptr i32, ptr addrspace(3) @lds, i32 %peer
        %r = load i32, ptr addrspace(3) %theirs";
    check(
        64,
        body,
        "@lds = addrspace(3) global [64 x i32] poison",
        expect!["[3f, 3e, 3d, 3c, 3b, 3a, 39, 38]"],
    );
}

#[test]
fn poison_is_harmless_until_it_decides_a_branch() {
    let poison = "%p = sub nuw i32 1, %t  %small = icmp ult i32 %t, 2";
    check(3, &format!("{poison}  %r = select i1 %small, i32 %p, i32 7"), "", expect!["[1, 0, 7]"]);
    check(
        3,
        &format!("{poison}  %r = add i32 0, 0  switch i32 %p, label %next []  next:"),
        "",
        expect![[r#"
        kernel `k` faults: undefined behaviour: the condition of a branch is poison
          at @k: switch i32 %p, label %next [ ]
          in work-item (2, 0, 0) of workgroup (0, 0, 0), wave 0"#]],
    );
}

#[test]
fn undefined_behaviour_names_the_instruction_and_the_work_item() {
    check(
        4,
        "%d = sub i32 %t, 2  %r = udiv i32 1, %d",
        "",
        expect![[r#"
        kernel `k` faults: undefined behaviour: division by zero
          at @k: %r = udiv i32 1, %d
          in work-item (2, 0, 0) of workgroup (0, 0, 0), wave 0"#]],
    );
    let array = "%a = alloca [3 x i32], align 4, addrspace(5)";
    check(
        4,
        &format!(
            "{array}  %p = getelementptr i32, ptr addrspace(5) %a, i32 %t  %r = load i32, ptr addrspace(5) %p"
        ),
        "",
        expect![[r#"
        kernel `k` faults: the access of 4 bytes at scratch address 0x30 is out of bounds of every variable
          at @k: %r = load i32, ptr addrspace(5) %p, align 4
          in work-item (3, 0, 0) of workgroup (0, 0, 0), wave 0"#]],
    );
    check(
        1,
        &format!("{array}  %r = load i32, ptr addrspace(5) %a, align 8"),
        "",
        expect![[r#"
        kernel `k` faults: undefined behaviour: scratch address 0x24 is not aligned to 8 bytes
          at @k: %r = load i32, ptr addrspace(5) %a, align 8
          in work-item (0, 0, 0) of workgroup (0, 0, 0), wave 0"#]],
    );
}

#[test]
fn the_dword_around_a_small_atomic_may_reach_outside_its_variable() {
    let others = "@lds = addrspace(3) global [5 x i8] poison, align 4
        @global = addrspace(1) global [5 x i8] zeroinitializer, align 4";
    let body = |space: u32, name: &str, index: &str, change: u32| {
        format!(
            "%byte = getelementptr i8, ptr addrspace({space}) @{name}, i32 4
            store i8 1, ptr addrspace({space}) %byte
            %dword = call ptr addrspace({space}) @llvm.ptrmask.p{space}.{index}(ptr addrspace({space}) %byte, {index} -4)
            %old = load i32, ptr addrspace({space}) %dword
            %new = xor i32 %old, {change}
            cmpxchg ptr addrspace({space}) %dword, i32 %old, i32 %new monotonic monotonic
            %after = load i8, ptr addrspace({space}) %byte
            %r = zext i8 %after to i32"
        )
    };
    check(1, &body(3, "lds", "i32", 6), others, expect!["[7]"]);
    check(1, &body(1, "global", "i64", 6), others, expect!["[7]"]);
    check(
        1,
        &body(3, "lds", "i32", 256),
        others,
        expect![[r#"
        kernel `k` faults: the access of 4 bytes at LDS address 0x28 is out of bounds of every variable
          at @k: %0 = cmpxchg ptr addrspace(3) %dword, i32 %old, i32 %new monotonic monotonic, align 4
          in work-item (0, 0, 0) of workgroup (0, 0, 0), wave 0"#]],
    );
}
