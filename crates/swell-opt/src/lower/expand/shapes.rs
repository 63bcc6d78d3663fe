//! Builds branches and loops in front of an instruction, which stays valid as the place to go on from.

use swell_ir::{Body, Inst, IntPred, Op, Value};

/// Runs one of two pieces of code, each built in front of the instruction it is given, and merges
/// their values.
pub fn branch<const N: usize>(
    body: &mut Body,
    at: Inst,
    condition: Value,
    then: impl FnOnce(&mut Body, Inst) -> [Value; N],
    otherwise: impl FnOnce(&mut Body, Inst) -> [Value; N],
) -> [Value; N] {
    let head = body.block_of(at);
    let join = body.split_block(at);
    let [else_block, then_block] = [(); 2].map(|()| body.add_block_after(head));
    body.set_terminator(head, Op::CondBr, &[condition], &[then_block, else_block]);
    let [then_end, else_end] =
        [then_block, else_block].map(|block| body.set_terminator(block, Op::Br, &[], &[join]));
    [then_end, else_end].into_iter().for_each(|end| body.set_origin(end, body.origin(at).near()));
    let (then_values, else_values) = (then(body, then_end), otherwise(body, else_end));
    let mut else_exit = body.block_of(else_end);
    if body.first_inst(else_block) == Some(else_end) {
        body.replace_successor(head, else_block, join);
        body.remove_block(else_block);
        else_exit = head;
    }
    std::array::from_fn(|index| {
        let incoming = [(body.block_of(then_end), then_values[index]), (else_exit, else_values[index])];
        body.add_phi(join, body.ty(then_values[index]), &incoming).into()
    })
}

/// A loop that runs at least once. `step` gives the next values and whether to go on; the last
/// values are the result.
pub fn repeat<const N: usize>(
    body: &mut Body,
    at: Inst,
    first: [Value; N],
    step: impl FnOnce(&mut Body, Inst, [Value; N]) -> ([Value; N], Value),
) -> [Value; N] {
    let before = body.block_of(at);
    let exit = body.split_block(at);
    let header = body.split_edge(before, exit);
    let phis = first.map(|value| body.add_phi(header, body.ty(value), &[(before, value)]));
    let end = body.terminator(header);
    let (next, again) = step(body, end, phis.map(Value::from));
    let latch = body.block_of(end);
    body.set_terminator(latch, Op::CondBr, &[again], &[header, exit]);
    for (phi, value) in phis.into_iter().zip(next) {
        body.add_incoming(phi, latch, value);
    }
    next
}

/// Runs `each` for the numbers from 0 up to `count`, which may be 0.
pub fn count_up(body: &mut Body, at: Inst, count: Value, each: impl FnOnce(&mut Body, Inst, Value)) {
    let zero = body.int(body.ty(count), 0);
    let counted = |body: &mut Body, at| {
        repeat(body, at, [zero], |body, at, [index]| {
            each(body, at, index);
            let mut b = body.before(at);
            let next = b.binary_int(Op::Add, index, 1);
            ([next], b.icmp(IntPred::Ult, next, count))
        });
        []
    };
    if !count.is_constant() {
        let any = body.before(at).icmp(IntPred::Ne, count, zero);
        branch(body, at, any, counted, |_, _| []);
    } else if count != zero {
        counted(body, at);
    }
}

/// Replaces a binary operation by `scalar` on each lane of its operands.
pub fn replace_by_lanes(
    body: &mut Body,
    inst: Inst,
    mut scalar: impl FnMut(&mut Body, Value, Value) -> Value,
) {
    let (ty, operands) = (body.ty(inst), [0, 1].map(|index| body.operand(inst, index)));
    let result = if ty.is_vector() {
        (0..ty.lanes()).fold(body.poison(ty), |vector, lane| {
            let [a, b] = operands.map(|operand| {
                if body.ty(operand).is_vector() {
                    body.before(inst).extract_element(operand, lane)
                } else {
                    operand
                }
            });
            let element = scalar(body, a, b);
            body.before(inst).insert_element(vector, element, lane)
        })
    } else {
        scalar(body, operands[0], operands[1])
    };
    body.replace(inst, result);
}
