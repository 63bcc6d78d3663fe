//! Random functions of a lane's number and a uniform seed, with any control flow, that always end.

use fastrand::Rng;
use swell_ir::{Align, Block, Body, IntPred, Intrinsic, Op, Position, Type, Use, Value};

use crate::utils::edges::remove_unreachable_blocks;
use crate::utils::ssa::SsaUpdater;

/// A value of each lane, a value that starts out uniform, the number of steps back, and a flag.
const TYPES: [Type; 4] = [Type::I32, Type::I32, Type::I32, Type::I1];
type Variables = [Value; 4];

pub fn function(seed: u64) -> Body {
    let mut rng = Rng::with_seed(seed);
    let mut body = Body::new(&[Type::I32, Type::ptr(1)]);
    let blocks: Vec<Block> = (0..rng.usize(3..14)).map(|_| body.add_block()).collect();
    let mut updaters = TYPES.map(SsaUpdater::new);
    let mut reads = Vec::new();
    let divergence = rng.f32();
    for (index, &block) in blocks.iter().enumerate() {
        let mut b = body.at(Position::End(block));
        let mut variables: Variables = std::array::from_fn(|n| {
            let poison = b.body.poison(TYPES[n]);
            b.op(Op::Freeze, TYPES[n], &[poison])
        });
        if index == 0 {
            let lane = b.intrinsic(Intrinsic::WorkitemIdX, Type::I32, &[]);
            variables = [lane, Value::param(0), b.int(Type::I32, 0), b.body.bool(false)];
        } else {
            reads.extend(variables.iter().enumerate().filter_map(|(n, read)| Some((n, read.as_inst()?))));
        }
        compute(&mut body, block, &mut variables, &mut rng);
        branch(&mut body, &blocks, index, &mut variables, &mut rng, divergence);
        for (updater, value) in updaters.iter_mut().zip(variables) {
            updater.define(block, value);
        }
    }
    remove_unreachable_blocks(&mut body);
    reads.retain(|read| !body.is_removed(read.1));
    reads.iter().for_each(|&(n, inst)| updaters[n].rewrite(&mut body, Use { inst, index: 0 }));
    for (_, read) in reads {
        if body.operand(read, 0) != read.into() {
            body.replace(read, body.operand(read, 0));
        }
    }
    body
}

fn compute(body: &mut Body, block: Block, variables: &mut Variables, rng: &mut Rng) {
    let mut b = body.at(Position::End(block));
    for variable in &mut variables[..2] {
        if rng.bool() {
            let product = b.binary_int(Op::Mul, *variable, (rng.u32(..) | 1).into());
            *variable = b.binary_int(Op::Add, product, rng.u32(..).into());
        }
    }
    match rng.u8(..6) {
        0 => variables[3] = b.body.bool(rng.bool()),
        1 => variables[3] = b.icmp_int(IntPred::Slt, variables[rng.usize(..2)], 0),
        _ => {}
    }
    for (n, &value) in variables.iter().enumerate() {
        if n == 0 || rng.u8(..3) == 0 {
            b.store(value, Value::param(1), Align::ONE);
        }
    }
}

fn branch(
    body: &mut Body,
    blocks: &[Block],
    index: usize,
    variables: &mut Variables,
    rng: &mut Rng,
    divergence: f32,
) {
    let block = blocks[index];
    if index + 1 == blocks.len() || rng.u8(..12) == 0 {
        body.set_terminator(block, Op::Ret, &[variables[rng.usize(..2)]], &[]);
        return;
    }
    let mut b = body.at(Position::End(block));
    let reach = if rng.bool() { blocks.len() } else { blocks.len().min(index + 3) };
    let ahead: Vec<Block> = (0..7).map(|_| blocks[rng.usize(index + 1..reach)]).collect();
    let chosen = variables[usize::from(rng.f32() > divergence)];
    let bits = b.binary_int(Op::LShr, chosen, 29);
    let test = if rng.u8(..6) == 0 { variables[3] } else { b.icmp_int(IntPred::Ult, bits, rng.i128(2..7)) };
    match rng.u8(..10) {
        0 | 1 => body.set_terminator(block, Op::Br, &[], &ahead[..1]),
        2 => {
            let cases = (0..8).filter(|_| rng.bool()).take(6).map(|case| b.int(Type::I32, case));
            let operands: Vec<Value> = [bits].into_iter().chain(cases).collect();
            body.set_terminator(block, Op::Switch, &operands, &ahead[..operands.len()])
        }
        3..=5 if index > 0 => {
            variables[2] = b.binary_int(Op::Add, variables[2], 1);
            let may_go_on = b.icmp_int(IntPred::Ult, variables[2], 12);
            let again = b.binary(Op::And, may_go_on, test);
            body.set_terminator(block, Op::CondBr, &[again], &[blocks[rng.usize(1..=index)], ahead[0]])
        }
        _ => body.set_terminator(block, Op::CondBr, &[test], &ahead[..2]),
    };
}
