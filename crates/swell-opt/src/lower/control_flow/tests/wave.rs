//! Runs a body as a wave does: under a mask, with one copy of each uniform value for all lanes.

use cranelift_entity::EntityRef;
use swell_analysis::{Uniformity, branch_marker};
use swell_ir::{Block, Body, Inst, IntPred, Intrinsic, Op, Value};

pub const LANES: usize = 16;
const STEP_LIMIT: usize = 10_000;
const GARBAGE: u32 = 0xdead_beef;

type Lanes = [u32; LANES];

pub struct Wave<'a> {
    body: &'a Body,
    uniformity: Option<&'a Uniformity>,
    exec: u32,
    values: Vec<Lanes>,
    /// What predecessors have left for each phi.
    arguments: Vec<Lanes>,
    /// What each lane stored and returned.
    traces: Vec<Vec<u32>>,
}

pub fn run(body: &Body, uniformity: Option<&Uniformity>, exec: u32) -> Vec<Vec<u32>> {
    let values = vec![[GARBAGE; LANES]; body.inst_limit()];
    let mut wave =
        Wave { body, uniformity, exec, arguments: values.clone(), values, traces: vec![Vec::new(); LANES] };
    let mut next = Some(body.entry());
    for _ in 0..STEP_LIMIT {
        let Some(block) = next else { break };
        next = wave.block(block);
    }
    wave.traces
}

impl Wave<'_> {
    fn block(&mut self, block: Block) -> Option<Block> {
        let body = self.body;
        let mark = branch_marker(body, block).map(|mark| (mark, body.intrinsic(mark).unwrap()));
        if let Some((mark, Intrinsic::AmdElse)) = mark {
            self.exec |= self.get(body.operand(mark, 0))[0];
        }
        body.insts(block).for_each(|inst| self.execute(inst));
        let (terminator, before) = (body.terminator(block), self.exec);
        let edge = match (mark, body.op(terminator)) {
            (_, Op::Ret) => return None,
            (Some((mark, Intrinsic::AmdLoop)), _) => {
                self.exec &= !self.get(body.operand(mark, 0))[0];
                usize::from(self.exec != 0)
            }
            (Some((mark, _)), _) => {
                self.exec &= !self.get(mark.into())[0];
                usize::from(self.exec == 0)
            }
            (_, Op::CondBr) => usize::from(self.agreed(body.operand(terminator, 0)) == 0),
            (_, Op::Switch) => {
                let (value, cases) =
                    (self.agreed(body.operand(terminator, 0)), &body.operands(terminator)[1..]);
                cases.iter().position(|&case| self.get(case)[0] == value).map_or(0, |case| case + 1)
            }
            _ => 0,
        };
        for phi in body.succs(block).iter().flat_map(|&succ| body.phis(succ)) {
            let (old, new) = (self.arguments[phi.index()], self.get(body.incoming_from(phi, block)));
            self.arguments[phi.index()] = if self.is_uniform(phi) { new } else { blend(before, new, old) };
        }
        Some(body.succs(block)[edge])
    }

    fn execute(&mut self, inst: Inst) {
        let operand =
            |index| self.body.operands(inst).get(index).map_or([0; LANES], |&value| self.get(value));
        let (a, b) = (operand(0), operand(1));
        let holds = self.lanes().filter(|&lane| a[lane] & 1 != 0).map(|lane| 1 << lane).sum::<u32>();
        self.values[inst.index()] = match self.body.op(inst) {
            Op::Phi => self.arguments[inst.index()],
            Op::Intrinsic(Intrinsic::AmdIf) => [self.exec & !holds; LANES],
            Op::Intrinsic(Intrinsic::AmdElse) => [self.exec & !a[0]; LANES],
            Op::Intrinsic(Intrinsic::IfBreak) => [holds | b[0]; LANES],
            Op::ExtractValue => a,
            Op::Intrinsic(Intrinsic::EndCf) => return self.exec |= a[0],
            Op::Store(_) | Op::Ret => return self.lanes().for_each(|lane| self.traces[lane].push(a[lane])),
            op => {
                let new: Lanes = std::array::from_fn(|lane| evaluate(op, a[lane], b[lane], lane));
                match self.lanes().next().filter(|_| self.is_uniform(inst)) {
                    Some(first) => [new[first]; LANES],
                    None => blend(self.exec, new, self.values[inst.index()]),
                }
            }
        };
    }

    fn agreed(&self, value: Value) -> u32 {
        let seen: Vec<u32> = self.lanes().map(|lane| self.get(value)[lane]).collect();
        assert!(seen.iter().all(|&other| other == seen[0]), "lanes disagree at a plain branch");
        seen[0]
    }

    fn get(&self, value: Value) -> Lanes {
        match value.as_inst() {
            Some(inst) => self.values[inst.index()],
            None => [self.body.as_int(value).map_or(GARBAGE, |bits| bits as u32); LANES],
        }
    }

    fn is_uniform(&self, inst: Inst) -> bool {
        self.uniformity.is_some_and(|uniformity| uniformity.is_uniform(inst))
    }

    fn lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let exec = self.exec;
        (0..LANES).filter(move |lane| exec >> lane & 1 != 0)
    }
}

fn blend(mask: u32, new: Lanes, old: Lanes) -> Lanes {
    std::array::from_fn(|lane| if mask >> lane & 1 != 0 { new[lane] } else { old[lane] })
}

fn evaluate(op: Op, a: u32, b: u32, lane: usize) -> u32 {
    match op {
        Op::Intrinsic(Intrinsic::WorkitemIdX) => (lane as u32).wrapping_mul(0x9e37_79b9),
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::LShr => a >> b,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::ICmp(IntPred::Eq) => (a == b).into(),
        Op::ICmp(IntPred::Ult) => (a < b).into(),
        Op::ICmp(IntPred::Ule) => (a <= b).into(),
        Op::ICmp(IntPred::Slt) => ((a as i32) < b as i32).into(),
        Op::ICmp(pred) => 1 - evaluate(Op::ICmp(pred.inverse()), a, b, lane),
        _ => 0,
    }
}
