//! Ways to make a chain shorter, each by putting one new leaf in place of several.

use swell_analysis::DomTree;
use swell_ir::{Body, Flags, Inst, Op, Value};

use super::{Leaf, Leaves, Ranks, chain_op, feeds_address, subtraction};
use crate::utils::fold::Format;

/// How many users of a leaf are searched for a part of the chain.
const MAX_USERS: usize = 8;

pub(super) struct Terms<'a> {
    pub body: &'a mut Body,
    pub ranks: &'a mut Ranks,
    pub root: Inst,
    pub op: Op,
    /// For new instructions.
    pub flags: Flags,
    pub leaves: &'a mut Leaves,
}

impl Terms<'_> {
    fn make(&mut self, op: Op, a: Value, b: Value, like: Value) -> Value {
        let ty = self.body.ty(a);
        let value = self.body.before(self.root).flagged(op, self.flags, ty, &[a, b]);
        let rank = self.ranks.of(like);
        self.ranks.of_insts.resize(self.body.inst_limit(), rank);
        value
    }

    fn count(&mut self, count: i32) -> Value {
        let ty = self.body.ty(self.root);
        if ty.scalar().is_int() {
            return self.body.int(ty, count.into());
        }
        self.body.constant(swell_ir::Constant::from_bits(ty, Format::of(ty).encode(count.into())))
    }

    /// `a * b + a * c` is `a * (b + c)`, and `a + a + a` is `a * 3`. Only terms of one rank are joined,
    /// so that nothing invariant or uniform is lost.
    pub fn factor(&mut self) -> Option<()> {
        let (body, ranks) = (&*self.body, &*self.ranks);
        let times = match self.op {
            Op::Add => Op::Mul,
            Op::FAdd => Op::FMul,
            _ => return None,
        };
        let product = |value: Value| {
            let (inst, _, &[a, b]) = body.def(value)? else { return None };
            let is_own = body.has_one_use(inst) && body.block_of(inst) == body.block_of(self.root);
            (chain_op(body, inst) == Some(times) && is_own).then_some([a, b])
        };
        // The other factor of a term, which is `None` for one.
        let cofactor = |term: Value, factor: Value| match product(term) {
            _ if term == factor => Some(None),
            Some([a, b] | [b, a]) if a == factor => Some(Some(b)),
            _ => None,
        };
        let (factor, members) = self.leaves.iter().find_map(|first| {
            let factors = product(first.value).unwrap_or([first.value; 2]);
            factors.into_iter().filter(|factor| !factor.is_constant()).find_map(|factor| {
                let peers = self
                    .leaves
                    .iter()
                    .enumerate()
                    .filter(|(_, leaf)| ranks.of(leaf.value) == ranks.of(first.value));
                let members = peers.filter_map(|(index, leaf)| Some((index, cofactor(leaf.value, factor)?)));
                let variables =
                    members.clone().filter(|member| member.1.is_some_and(|it| !it.is_constant())).count();
                let products = members.clone().filter(|member| member.1.is_some()).count();
                let pays = match members.clone().count() {
                    0 | 1 => false,
                    2 => products == 2 || products == 1 && variables == 0,
                    _ => true,
                };
                pays.then(|| (factor, members.collect::<Vec<_>>()))
            })
        })?;
        let like = self.leaves[members[0].0].value;
        let (mut ones, mut parts) = (0, Vec::new());
        for &(index, cofactor) in members.iter().rev() {
            let Leaf { negated, .. } = self.leaves.remove(index);
            match cofactor {
                Some(value) => parts.insert(0, Leaf { value, negated }),
                None => ones += if negated { -1 } else { 1 },
            }
        }
        if ones != 0 || parts.is_empty() {
            parts.push(Leaf { value: self.count(ones), negated: false });
        }
        let negated = parts[0].negated;
        let mut sum = parts[0].value;
        for part in &parts[1..] {
            sum = self.make(
                if part.negated == negated { self.op } else { subtraction(self.op) },
                sum,
                part.value,
                like,
            );
        }
        let value = self.make(times, factor, sum, like);
        self.leaves.push(Leaf { value, negated });
        Some(())
    }

    /// A factor that comes four times or more is squared first.
    pub fn square(&mut self) -> Option<()> {
        matches!(self.op, Op::Mul | Op::FMul).then_some(())?;
        let count = |leaf: &Leaf| self.leaves.iter().filter(|&other| other == leaf).count();
        let (leaf, count) = self.leaves.iter().map(|leaf| (*leaf, count(leaf))).find(|entry| entry.1 >= 4)?;
        let value = self.make(self.op, leaf.value, leaf.value, leaf.value);
        self.leaves.retain(|other| *other != leaf);
        self.leaves.extend(std::iter::repeat_n(Leaf { value, negated: false }, count / 2));
        self.leaves.extend((count % 2 == 1).then_some(leaf));
        Some(())
    }

    /// Uses an instruction outside the chain that joins two of its leaves.
    pub fn reuse(&mut self, links: &[Inst], dominators: &DomTree) -> Option<()> {
        let body = &*self.body;
        let place = |value| self.leaves.iter().position(|leaf| *leaf == Leaf { value, negated: false });
        let users = self.leaves.iter().flat_map(|leaf| body.users(leaf.value).take(MAX_USERS));
        let (inst, [a, b]) = { users }.find_map(|inst| {
            let &[a, b] = body.operands(inst) else { return None };
            // It must give up its promises, which addresses and counters need.
            let is_plain = || {
                body.flags(inst).is_empty()
                    || !feeds_address(body, inst)
                        && body.users(inst).take(MAX_USERS).all(|user| body.op(user) != Op::Phi)
            };
            let places = (body.op(inst) == self.op && a != b && !links.contains(&inst))
                .then(|| Some([place(a)?, place(b)?]))??;
            let fits = self.ranks.of(a) == self.ranks.of(b)
                && !body.is_unused(inst)
                && is_plain()
                && dominators.value_dominates(body, inst.into(), self.root);
            fits.then_some((inst, places))
        })?;
        self.body.set_flags(inst, Flags::empty());
        self.leaves[a].value = inst.into();
        self.leaves.remove(b);
        Some(())
    }
}
