//! Switches. No jump tables are made, so each case costs a comparison and a branch.

use swell_analysis::{KnownBits, known_bits};
use swell_ir::{Block, Inst, IntPred, Op, Type, Value, low_mask};

use super::{Blocks, Pass};
use crate::utils::edges::phis_of;

struct Switch {
    inst: Inst,
    value: Value,
    default: Block,
    /// By rising value.
    cases: Vec<(u128, Block)>,
}

impl Pass<'_, '_> {
    pub(super) fn switch(&mut self, block: Block) -> bool {
        let inst = self.body.terminator(block);
        let (operands, targets) = (self.body.operands(inst), self.body.block_operands(inst));
        let cases = operands[1..]
            .iter()
            .zip(&targets[1..])
            .map(|(&case, &target)| Some((self.body.as_int(case)?, target)));
        let Some(mut cases) = cases.collect::<Option<Vec<_>>>() else { return false };
        cases.sort_unstable_by_key(|case| case.0);
        let switch = Switch { inst, value: operands[0], default: targets[0], cases };
        self.prune_cases(block, &switch)
            || self.switch_to_branch(block, &switch)
            || self.cx.params.has("switch-to-lookup") && self.switch_to_arithmetic(block, &switch)
    }

    /// Drops the cases that cannot occur or that go where the default does, and a default that cannot.
    fn prune_cases(&mut self, block: Block, switch: &Switch) -> bool {
        let known = known_bits(self.body, self.cx.header, switch.value);
        let may_occur =
            |case: u128| known.compare(IntPred::Eq, KnownBits::constant(known.width(), case)) != Some(false);
        let mut cases: Vec<_> = switch.cases.iter().copied().filter(|case| may_occur(case.0)).collect();
        let open_bits = (known.maybe_one() & !known.one()).count_ones();
        let possible = (known.umax() - known.umin()).min(low_mask(open_bits)).saturating_add(1);
        let default =
            cases.last().filter(|_| cases.len() as u128 >= possible).map_or(switch.default, |case| case.1);
        cases.retain(|case| case.1 != default);
        if cases.len() == switch.cases.len() {
            return false;
        }
        let ty = self.body.ty(switch.value);
        let operands: Vec<Value> = [switch.value]
            .into_iter()
            .chain(cases.iter().map(|case| self.body.int(ty, case.0 as i128)))
            .collect();
        let targets: Blocks = [default].into_iter().chain(cases.iter().map(|case| case.1)).collect();
        self.retarget(block, Op::Switch, &operands, &targets);
        true
    }

    fn retarget(&mut self, block: Block, op: Op, operands: &[Value], targets: &[Block]) {
        let old = Blocks::from_slice(self.body.succs(block));
        let hints =
            self.body.attachments(self.body.terminator(block)).filtered(|kind, _| kind == "llvm.loop");
        let new = self.body.set_terminator(block, op, operands, targets);
        self.body.set_attachments(new, hints);
        for succ in old {
            if !self.body.preds(succ).contains(&block) {
                self.body.remove_phi_entries(succ, block);
            }
        }
    }

    /// A switch with one target beside the default, and few or consecutive cases.
    fn switch_to_branch(&mut self, block: Block, switch: &Switch) -> bool {
        let (count, Some(&(least, target))) = (switch.cases.len(), switch.cases.first()) else {
            return false;
        };
        let is_range = switch.cases[count - 1].0 - least == count as u128 - 1;
        let is_allowed = count == 1 || (is_range || count <= 4) && self.cx.params.has("switch-range-to-icmp");
        if !is_allowed || switch.cases.iter().any(|case| case.1 != target) {
            return false;
        }
        let mut build = self.body.before(switch.inst);
        let mut test = if is_range && count > 1 {
            let offset = build.binary_int(Op::Sub, switch.value, least as i128);
            build.icmp_int(IntPred::Ule, offset, count as i128 - 1)
        } else {
            build.icmp_int(IntPred::Eq, switch.value, least as i128)
        };
        for case in switch.cases[1..].iter().filter(|_| !is_range) {
            let more = build.icmp_int(IntPred::Eq, switch.value, case.0 as i128);
            test = build.binary(Op::Or, test, more);
        }
        self.retarget(block, Op::CondBr, &[test], &[target, switch.default]);
        true
    }

    /// Consecutive cases that only choose integer constants become a line, or a table in a register.
    fn switch_to_arithmetic(&mut self, block: Block, switch: &Switch) -> bool {
        let (count, Some(&(least, first))) = (switch.cases.len() as u128, switch.cases.first()) else {
            return false;
        };
        let onward = |target: Block| match *self.body.succs(target) {
            [next] if self.body.insts(target).nth(1).is_none() => (next, target),
            _ => (target, block),
        };
        let join = onward(first).0;
        let is_range = switch.cases.last().is_some_and(|last| last.0 - least == count - 1);
        if count < 3 || !is_range || switch.cases.iter().any(|case| onward(case.1).0 != join) {
            return false;
        }
        let phis = phis_of(self.body, join);
        let formula = |&phi: &Inst| {
            let result =
                |case: &(u128, Block)| self.body.as_int(self.body.incoming_from(phi, onward(case.1).1));
            Formula::fit(self.body.ty(phi), &switch.cases.iter().map(result).collect::<Option<Vec<_>>>()?)
        };
        let Some(formulas) = phis.iter().map(formula).collect::<Option<Vec<_>>>() else { return false };
        let offset = self.body.before(switch.inst).binary_int(Op::Sub, switch.value, least as i128);
        let in_range = self.body.before(switch.inst).icmp_int(IntPred::Ule, offset, count as i128 - 1);
        let lookup = self.body.add_block_after(block);
        let jump = self.body.set_terminator(lookup, Op::Br, &[], &[join]);
        for (phi, formula) in phis.into_iter().zip(formulas) {
            let ty = self.body.ty(phi);
            let mut build = self.body.before(jump);
            let result = match formula {
                Formula::Line { start, step } => {
                    let offset = build.resize(offset, ty, false);
                    let rise = build.binary_int(Op::Mul, offset, step as i128);
                    build.binary_int(Op::Add, rise, start as i128)
                }
                Formula::Table { bits, entry_bits } => {
                    let table_ty = if count * u128::from(entry_bits) <= 32 { Type::I32 } else { Type::I64 };
                    let (table, offset) =
                        (build.int(table_ty, bits as i128), build.resize(offset, table_ty, false));
                    let start = build.binary_int(Op::Mul, offset, entry_bits.into());
                    let shifted = build.binary(Op::LShr, table, start);
                    let entry = build.binary_int(Op::And, shifted, low_mask(entry_bits) as i128);
                    build.resize(entry, ty, false)
                }
            };
            self.body.add_incoming(phi, lookup, result);
        }
        self.retarget(block, Op::CondBr, &[in_range], &[lookup, switch.default]);
        true
    }
}

enum Formula {
    Line { start: u128, step: u128 },
    Table { bits: u128, entry_bits: u32 },
}

impl Formula {
    fn fit(ty: Type, results: &[u128]) -> Option<Formula> {
        let rise = |pair: &[u128]| pair[1].wrapping_sub(pair[0]) & low_mask(ty.bits());
        if results.windows(2).all(|pair| rise(pair) == rise(results)) {
            return Some(Formula::Line { start: results[0], step: rise(results) });
        }
        let entry_bits = 128 - results.iter().max()?.leading_zeros();
        (results.len() * entry_bits as usize <= 64).then(|| Formula::Table {
            bits: results.iter().rfold(0, |bits, result| bits << entry_bits | result),
            entry_bits,
        })
    }
}
