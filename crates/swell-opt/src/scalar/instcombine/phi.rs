//! Moves operations across phis and selects.

use smallvec::SmallVec;
use swell_analysis::constant_address;
use swell_ir::{Block, Flags, Head, Inst, Op, Type, Value};

use super::{Combiner, Operands};
use crate::utils::conditions::implied;
use crate::utils::pattern::Match;

const MAX_ENTRIES: usize = 16;
const MAX_STEPS_BACK: usize = 4;
const MAX_SPLIT_MEMBERS: u64 = 1024;

type Entries = SmallVec<[(Block, Value); 4]>;

impl Combiner<'_, '_> {
    pub(super) fn phi(&mut self, phi: Inst) -> Option<Value> {
        let ty = self.body.ty(phi);
        if self.feeds_only_itself(phi) {
            return Some(self.body.poison(ty));
        }
        let entries: Entries = self.body.incoming(phi).collect();
        if entries.len() > MAX_ENTRIES {
            None
        } else if let Some(address) = self.common_address(ty, &entries) {
            Some(address)
        } else if ty.is_aggregate() && ty.member_count() <= MAX_SPLIT_MEMBERS
            || ty.is_vector() && ty.lanes() == 1
        {
            Some(self.split_phi(phi, ty, &entries))
        } else {
            self.common_operation(phi, &entries)
        }
    }

    fn feeds_only_itself(&self, phi: Inst) -> bool {
        let mut inst = phi;
        for _ in 0..4 {
            let Some(user) = self.body.users(inst).next().filter(|_| self.body.has_one_use(inst)) else {
                break;
            };
            if user == phi {
                return true;
            } else if self.body.op(user) != Op::Phi && !self.body.is_speculatable(user, self.cx.symbols) {
                break;
            }
            inst = user;
        }
        false
    }

    /// The constant address that all entries are, however they spell it.
    fn common_address(&mut self, ty: Type, entries: &Entries) -> Option<Value> {
        if !ty.is_ptr() {
            return None;
        }
        let mut addresses = entries.iter().map(|entry| self.body.as_constant(entry.1).map(constant_address));
        let (root, offset) = addresses.next()??;
        if !addresses.all(|other| other == Some((root, offset))) {
            return None;
        }
        let root = self.body.constant(root.clone());
        Some(self.offset(root, offset.into(), Flags::empty()))
    }

    /// One phi for each member, so that the members can be optimized apart.
    fn split_phi(&mut self, phi: Inst, ty: Type, entries: &Entries) -> Value {
        let block = self.body.block_of(phi);
        let start = self.body.first_non_phi(block);
        let mut whole = self.body.poison(ty);
        for index in 0..ty.member_count() as u32 {
            let member = |&(pred, value): &(Block, Value)| {
                let end = self.body.terminator(pred);
                let mut build = self.body.before(end);
                (
                    pred,
                    if ty.is_vector() {
                        build.extract_element(value, 0)
                    } else {
                        build.extract_value(value, index)
                    },
                )
            };
            let members: Entries = entries.iter().map(member).collect();
            let member = self.body.add_phi(block, self.body.ty(members[0].1), &members).into();
            let mut build = self.body.before(start);
            whole = if ty.is_vector() {
                build.insert_element(whole, member, 0)
            } else {
                build.insert_value(whole, member, index)
            };
        }
        whole
    }

    /// Does once after the phi what every entry does before it.
    fn common_operation(&mut self, phi: Inst, entries: &Entries) -> Option<Value> {
        let (model, op, operands) = entries.iter().find_map(|entry| self.body.def(entry.1))?;
        let (operands, ty, block) =
            (Operands::from_slice(operands), self.body.ty(phi), self.body.block_of(phi));
        let source = self.body.ty(*operands.first()?);
        let is_worthwhile = match op {
            Op::ZExt | Op::SExt => source.scalar_bits() >= 32 || source.scalar_bits() == 1,
            Op::BitCast => source.lanes() <= ty.lanes(),
            Op::AddrSpaceCast | Op::FpExt | Op::FNeg => true,
            _ => (op.is_binary() || matches!(op, Op::ICmp(_))) && op != Op::FDiv && operands[1].is_constant(),
        };
        if !is_worthwhile {
            return None;
        }
        let mut head = Head::new(op, ty).with_flags(self.body.flags(model));
        let mut inner = Entries::new();
        for &(pred, value) in entries {
            let operand = match self.body.def(value) {
                Some((inst, other, list))
                    if other == op && list[1..] == operands[1..] && self.body.has_one_use(inst) =>
                {
                    head.flags &= self.body.flags(inst);
                    Some(list[0]).filter(|&operand| self.body.ty(operand) == source)?
                }
                _ => {
                    head.flags = Default::default();
                    self.before_cast(op, value, source)?
                }
            };
            inner.push((pred, operand));
        }
        let mut operands = operands;
        operands[0] = self.body.add_phi(block, source, &inner).into();
        let start = self.body.first_non_phi(block);
        Some(self.body.before(start).inst(head, &operands).into())
    }

    /// The constant that a cast would turn into this one.
    fn before_cast(&mut self, op: Op, constant: Value, source: Type) -> Option<Value> {
        let inverse = match op {
            Op::ZExt | Op::SExt => Op::Trunc,
            Op::BitCast => op,
            _ => return None,
        };
        let before = self.facts.fold_values(self.body, Head::new(inverse, source), &[constant])?;
        let again = self.facts.fold_values(self.body, Head::new(op, self.body.ty(constant)), &[before])?;
        (again == constant || self.body.is_undef_or_poison(constant)).then_some(before)
    }

    /// A select as a phi beside `arm`, if each edge into that has decided the condition or brings equal arms.
    pub(super) fn choice_of_branch(
        &mut self,
        arm: Value,
        condition: Value,
        arms: [Value; 2],
    ) -> Option<Value> {
        let (phi, Op::Phi, ..=MAX_ENTRIES) = self.body.def(arm).map(|it| (it.0, it.1, it.2.len()))? else {
            return None;
        };
        let block = self.body.block_of(phi);
        let on_edge = |value: Value, pred| match value.as_inst() {
            Some(inst) if self.body.op(inst) == Op::Phi && self.body.block_of(inst) == block => {
                Some(self.body.incoming_from(inst, pred))
            }
            _ => Some(value).filter(|_| self.is_fixed_before(value, block)),
        };
        let mut entries = Entries::new();
        for &pred in self.body.block_operands(phi) {
            // On a back edge, a branch has tested the values of the turn before.
            if self.place(self.body.terminator(pred)) >= self.place(phi) {
                return None;
            }
            let [yes, no] = [on_edge(arms[0], pred)?, on_edge(arms[1], pred)?];
            entries.push((
                pred,
                if yes == no || self.known_on_edge(condition, pred, block)? { yes } else { no },
            ));
        }
        Some(self.body.add_phi(block, self.body.ty(phi), &entries).into())
    }

    fn known_on_edge(&self, condition: Value, mut from: Block, mut to: Block) -> Option<bool> {
        for _ in 0..MAX_STEPS_BACK {
            let branch = self.body.terminator(from);
            if let (Op::CondBr, &[yes, no]) = (self.body.op(branch), self.body.succs(from))
                && yes != no
                && let Some(known) = implied(self.body, self.body.operand(branch, 0), to == yes, condition)
            {
                return Some(known);
            }
            let mut earlier = self.body.preds(from).iter().filter(|&&pred| pred != from);
            let (Some(&only), None) = (earlier.next(), earlier.next()) else { break };
            (from, to) = (only, from);
            if self.body.preds(to).len() > 1 && !self.is_fixed_before(condition, to) {
                break;
            }
        }
        None
    }

    /// Whether a value is computed before `block` is reached, and not again by a loop that `block` heads.
    fn is_fixed_before(&self, value: Value, block: Block) -> bool {
        let start = self.body.insts(block).next().expect("a block has a terminator");
        value.as_inst().is_none_or(|inst| self.place(inst) < self.place(start))
    }

    /// An operation on constants and a select or a phi, where it simplifies for each choice.
    pub(super) fn through_choice(&mut self, head: Head, operands: &[Value]) -> Option<Value> {
        let mut variables = operands.iter().enumerate().filter(|(_, operand)| !operand.is_constant());
        let (index, &chosen) = variables.next()?;
        let (choice, kind @ (Op::Select | Op::Phi), options) = self.body.def(chosen)? else { return None };
        let is_candidate = variables.next().is_none()
            && options.len() <= MAX_ENTRIES
            && options.iter().any(|option| option.is_constant())
            && (self.body.is_speculatable(self.at, self.cx.symbols)
                || head.op.is_int_division() && index == 1)
            && !matches!(head.op, Op::Freeze | Op::InsertElement | Op::InsertValue | Op::Select | Op::Gep(_));
        if !is_candidate {
            return None;
        }
        let options = Operands::from_slice(&options[usize::from(kind == Op::Select)..]);
        let with = |option: Value| {
            let mut operands = Operands::from_slice(operands);
            operands[index] = option;
            operands
        };
        let results: SmallVec<[Option<Value>; 4]> =
            options.iter().map(|&option| self.facts.op(self.body, head, &with(option))).collect();
        let missing = results.iter().filter(|result| result.is_none()).count();
        let all_constant = results.iter().flatten().all(|result| result.is_constant());
        let is_sole_use = self.body.has_one_use(choice);
        // `common_operation` would bring a bitcast straight back.
        let is_test =
            head.ty.scalar_bits() == 1 && is_sole_use && !head.op.is_int_division() && head.op != Op::BitCast;
        // A wider choice costs more than the extension that it would save.
        if head.ty.bits() > self.body.ty(chosen).bits().max(32) || missing > usize::from(is_test) {
            return None;
        }
        if kind == Op::Select {
            let condition = self.body.operand(choice, 0);

            let condition_fits = !self.body.ty(condition).is_vector()
                || self.body.is_lanewise(self.at) && self.body.ty(condition) == head.ty.with_scalar(Type::I1);
            return (condition_fits && (is_sole_use || all_constant)).then(|| {
                let [a, b] =
                    [0, 1].map(|arm| results[arm].unwrap_or_else(|| self.make(head, &with(options[arm]))));
                self.op(Op::Select, head.ty, &[condition, a, b])
            });
        }
        let preds = SmallVec::<[Block; 4]>::from_slice(self.body.block_operands(choice));
        let block = self.body.block_of(choice);
        // What is left to compute goes on its edge. Going round a loop, this would never end.
        let has_room = |(result, &pred): (&Option<Value>, &Block)| {
            let end = self.body.terminator(pred);
            result.is_some()
                || self.body.op(end) == Op::Br && self.place(end) < self.place(self.body.terminator(block))
        };

        if !is_sole_use
            || head.op.is_cast() && head.op != Op::Trunc && !all_constant
            || !results.iter().zip(&preds).all(has_room)
        {
            return None;
        }
        let entry = |index: usize| {
            let end = self.body.terminator(preds[index]);
            (
                preds[index],
                results[index]
                    .unwrap_or_else(|| self.body.before(end).inst(head, &with(options[index])).into()),
            )
        };
        let entries: Entries = (0..preds.len()).map(entry).collect();
        Some(self.body.add_phi(block, head.ty, &entries).into())
    }
}
