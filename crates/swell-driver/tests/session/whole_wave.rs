//! Computations in all lanes. In each, the odd lanes are active and the even ones are set to 1000.

use swell_driver::Level;

use crate::lanes::{GPUS, check_lanes, compile, kernel};

/// `body` computes `%each` from `%all`. A lane's result is its neighbour's `%each`.
fn in_all_lanes(body: &str) -> String {
    let body = format!(
        "%odd = trunc i32 %id to i1
        %square = mul i32 %id, %id
        br i1 %odd, label %then, label %join
      then:
        %all = call i32 @llvm.amdgcn.set.inactive(i32 %id, i32 1000)
        {body}
        %neighbour = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %each, i32 177, i32 15, i32 15, i1 false)
        %whole = call i32 @llvm.amdgcn.strict.wwm(i32 %neighbour)
        br label %done
      done:
        br label %join
      join:
        %result = phi i32 [%square, %entry], [%whole, %done]"
    );
    kernel("", &body)
        + "define void @busy() noinline { call void asm sideeffect \"\", \"~{v32},~{v40},~{v41}\"()  ret void }"
}

/// The even lanes must keep their own values too.
#[track_caller]
fn check(body: &str, of_inactive: u32) {
    check_lanes(&GPUS, &in_all_lanes(body), |id| if id % 2 == 1 { of_inactive } else { id * id });
}

#[test]
fn within_a_block() {
    check("%each = add i32 %all, 5", 1005);
}

#[test]
fn through_uniform_branches_and_loops() {
    let body = "%trips = add i32 %seed, 4
        br label %loop
      loop:
        %i = phi i32 [0, %then], [%next, %latch]
        %a = phi i32 [%all, %then], [%b, %latch]
        %b = phi i32 [1, %then], [%each, %latch]
        %is_second = icmp eq i32 %i, 1
        br i1 %is_second, label %side, label %latch
      side:
        store volatile i32 0, ptr addrspace(1) %out
        %doubled = shl i32 %a, 1
        br label %latch
      latch:
        %c = phi i32 [%a, %loop], [%doubled, %side]
        %each = add i32 %c, %b
        %next = add i32 %i, 1
        %more = icmp ult i32 %next, %trips
        br i1 %more, label %loop, label %after
      after:";
    check(body, 3007);
}

#[test]
fn past_a_call_and_a_divergent_loop() {
    let body = "call void @busy()
        %old = atomicrmw add ptr addrspace(1) %out, i8 0 monotonic
        %each = xor i32 %all, 1";
    check(body, 1001);
}

#[test]
fn through_masks_and_the_scalar_unit() {
    let body = "%is_set = icmp eq i32 %all, 1000
        %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 %is_set)
        %low = trunc i64 %lanes to i8
        %is_even = icmp eq i8 %low, 85
        %scalar = select i1 %is_even, i32 70, i32 80
        %each = select i1 %is_set, i32 %scalar, i32 0";
    check(body, 70);
}

#[test]
fn through_expansions() {
    let divide = |operation: &str| {
        format!(
            "%x = uitofp i32 %all to float
            %n = add i32 %seed, 7
            %y = uitofp i32 %n to float
            %z = {operation} float %x, %y
            %each = fptoui float %z to i32"
        )
    };
    check(&divide("fdiv"), 142);
    check(&divide("frem"), 6);
    let wide = "%x = zext i32 %all to i64
        %y = shl i64 %x, 23
        %n = add i32 %seed, 77777
        %d = zext i32 %n to i64
        %z = udiv i64 %y, %d
        %each = trunc i64 %z to i32";
    check(wide, ((1000_u64 << 23) / 77777) as u32);
}

#[test]
fn through_a_load() {
    let body = "%index = lshr i32 %all, 8
        %entry.at = getelementptr [4 x i32], ptr addrspace(4) @table, i32 0, i32 %index
        %each = load i32, ptr addrspace(4) %entry.at";
    let table = "\n@table = addrspace(4) constant [4 x i32] [i32 5, i32 6, i32 7, i32 8]";
    check_lanes(&GPUS, &(in_all_lanes(body) + table), |id| if id % 2 == 1 { 8 } else { id * id });
}

#[test]
fn a_divergent_branch_in_between_is_refused() {
    let body = "%is_low = icmp ult i32 %id, 9
        br i1 %is_low, label %side, label %meet
      side:
        store volatile i32 0, ptr addrspace(1) %out
        %other = mul i32 %all, %all
        br label %meet
      meet:
        %each = phi i32 [%all, %then], [%other, %side]";
    let error = compile(&in_all_lanes(body), "gfx1100", Level::O0).unwrap_err().to_string();
    assert!(error.contains("through a divergent branch"), "{error}");
}
