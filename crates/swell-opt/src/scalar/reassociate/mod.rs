//! Regroups chains of one associative operation.
//!
//! Constants combine and opposite terms cancel. Operands that do not change in a loop come first, so
//! that their part can leave it, and among equals the uniform ones, so that their part runs on the
//! scalar unit. A chain that would gain nothing keeps its shape and its flags.

mod terms;
use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};
use swell_analysis::DomTree;
use swell_ir::{Body, Flags, Head, Inst, Op, Traits, Value, space};
use swell_pass::Context;

use self::terms::Terms;
use crate::utils::dead::remove_if_dead;
use crate::utils::pattern::Match;
use crate::utils::simplify::Simplifier;

const MAX_LEAVES: usize = 32;

/// Twice the depth of the innermost loop in which a value changes, plus one if lanes may differ.
type Rank = u8;

#[derive(Clone, Copy, PartialEq)]
struct Leaf {
    value: Value,
    negated: bool,
}

type Leaves = SmallVec<[Leaf; 8]>;

#[derive(Default)]
struct Chain {
    leaves: Leaves,
    links: SmallVec<[Inst; 8]>,
    flags: Flags,
}

pub fn run(body: &mut Body, cx: &Context) {
    let is_root = |&inst: &Inst| {
        let Some(op) = chain_op(body, inst) else { return false };
        let continues = |link: Inst, user: Inst| is_link(body, link.into(), op, user);
        let is_product = |&operand: &Value| {
            [Op::Mul, Op::FMul].into_iter().any(|times| is_link(body, operand, times, inst))
        };
        (body.operands(inst).iter().any(|&operand| is_link(body, operand, op, inst))
            || matches!(op, Op::Add | Op::FAdd) && body.operands(inst).iter().all(is_product))
            && !body
                .users(inst)
                .next()
                .is_some_and(|user| chain_op(body, user) == Some(op) && continues(inst, user))
    };
    let order = body.reverse_postorder();
    let roots: Vec<Inst> = order.iter().flat_map(|&block| body.insts(block)).filter(is_root).collect();
    if roots.is_empty() {
        return;
    }
    let mut ranks =
        Ranks { of_insts: vec![0; body.inst_limit()], of_params: Rank::from(!cx.header.is_kernel()) };
    let loops = (order.len() > 1).then(|| cx.analyses.loops(body));
    for &block in &order {
        let depth = loops.as_ref().map_or(0, |loops| loops.block_depth(block).min(100) as Rank);
        body.insts(block).for_each(|inst| ranks.of_insts[inst.index()] = ranks.estimate(body, inst, depth));
    }
    let (folder, dominators) = (Simplifier::new(cx.header, cx.symbols), cx.analyses.dominators(body));
    for root in roots {
        if !body.is_removed(root)
            && let Some(value) = regroup(body, &folder, &dominators, &mut ranks, root)
        {
            ranks.of_insts.resize(body.inst_limit(), ranks.of(root.into()));
            body.replace_uses(root, value);
            remove_if_dead(body, cx.symbols, root);
        }
    }
}

/// The operation of the chains that an instruction can be part of.
fn chain_op(body: &Body, inst: Inst) -> Option<Op> {
    let may_regroup = || body.flags(inst).contains(Flags::REASSOC | Flags::NSZ);
    match body.op(inst) {
        Op::Add | Op::Sub => Some(Op::Add),
        Op::Or if body.flags(inst).contains(Flags::DISJOINT) => None,
        op @ (Op::Mul | Op::And | Op::Or | Op::Xor) => Some(op),
        Op::FAdd | Op::FSub if may_regroup() => Some(Op::FAdd),
        Op::FMul if may_regroup() => Some(Op::FMul),
        _ => None,
    }
}

fn subtraction(addition: Op) -> Op {
    if addition == Op::Add { Op::Sub } else { Op::FSub }
}

fn is_link(body: &Body, value: Value, op: Op, user: Inst) -> bool {
    value.as_inst().is_some_and(|inst| {
        chain_op(body, inst) == Some(op)
            && body.has_one_use(inst)
            && body.block_of(inst) == body.block_of(user)
    })
}

struct Ranks {
    of_insts: Vec<Rank>,
    of_params: Rank,
}

fn combined(a: Rank, b: Rank) -> Rank {
    a.max(b) | (a | b) & 1
}

impl Ranks {
    fn of(&self, value: Value) -> Rank {
        value
            .as_inst()
            .map_or(if value.is_constant() { 0 } else { self.of_params }, |inst| self.of_insts[inst.index()])
    }

    /// This looks at data alone and at each loop once. A wrong rank costs speed, not correctness.
    fn estimate(&self, body: &Body, inst: Inst, depth: Rank) -> Rank {
        let operands = body.operands(inst).iter().fold(0, |rank, &operand| combined(rank, self.of(operand)));
        let (level, divergent) = ((operands & !1).min(2 * depth), operands & 1);
        match body.op(inst) {
            Op::Intrinsic(intrinsic) if intrinsic.is(Traits::UNIFORM) => level,
            Op::Intrinsic(intrinsic) if intrinsic.is(Traits::DIVERGENT) => level | 1,
            Op::Load(_) if body.ty(body.operand(inst, 0)).space() == Some(space::CONSTANT) => {
                level | divergent
            }
            Op::Phi | Op::Load(_) => (2 * depth) | divergent,
            Op::Call | Op::AtomicRmw(..) | Op::CmpXchg { .. } | Op::Alloca(..) => (2 * depth) | 1,
            _ => level | divergent,
        }
    }
}

fn collect(body: &Body, root: Inst, op: Op) -> Chain {
    let mut chain = Chain { flags: Flags::all(), ..Chain::default() };
    let mut work: SmallVec<[Leaf; 8]> = smallvec![Leaf { value: root.into(), negated: false }];
    while let Some(Leaf { value, negated }) = work.pop() {
        let expands =
            value == root.into() || chain.links.len() + 1 < MAX_LEAVES && is_link(body, value, op, root);
        let Some((link, link_op, &[a, b])) = body.def(value).filter(|_| expands) else {
            chain.leaves.push(Leaf { value, negated });
            continue;
        };
        chain.links.push(link);
        chain.flags &= if link_op == Op::Sub { Flags::NSW & body.flags(link) } else { body.flags(link) };
        work.extend([
            Leaf { value: b, negated: negated != matches!(link_op, Op::Sub | Op::FSub) },
            Leaf { value: a, negated },
        ]);
    }
    chain
}

/// A chain's variable leaves without those that cancel, and what its constants come to.
fn cancel(body: &mut Body, folder: &Simplifier, chain: &Chain, op: Op) -> Option<(Leaves, Option<Value>)> {
    let ty = body.ty(chain.links[0]);
    let is_sum = op == Op::Add || op == Op::FAdd && chain.flags.contains(Flags::NNAN | Flags::NINF);
    let (mut leaves, mut constant) = (Leaves::new(), None);
    for mut leaf in chain.leaves.iter().copied() {
        let is_complement = |other: &Leaf| {
            !leaf.negated
                && !other.negated
                && (body.not(leaf.value) == Some(other.value) || body.not(other.value) == Some(leaf.value))
        };
        if let (Op::Add | Op::And | Op::Or, Some(index)) = (op, leaves.iter().position(is_complement)) {
            leaves.remove(index);
            leaf.value = body.int(ty, if op == Op::And { 0 } else { -1 });
        }
        let twin = leaves
            .iter()
            .position(|other| other.value == leaf.value && (other.negated != leaf.negated) == is_sum);
        match (op, twin) {
            _ if leaf.value.is_constant() => {
                let head = Head::new(if leaf.negated { subtraction(op) } else { op }, ty);
                constant = Some(match constant.or_else(|| leaf.negated.then(|| body.int(ty, 0))) {
                    Some(sum) => folder.fold_values(body, head, &[sum, leaf.value])?,
                    None => leaf.value,
                });
            }
            (_, Some(index)) if is_sum || op == Op::Xor => _ = leaves.remove(index),
            (Op::And | Op::Or, Some(_)) => {}
            _ => leaves.push(leaf),
        }
    }
    Some((leaves, constant))
}

fn regroup(
    body: &mut Body,
    folder: &Simplifier,
    dominators: &DomTree,
    ranks: &mut Ranks,
    root: Inst,
) -> Option<Value> {
    let (op, ty) = (chain_op(body, root)?, body.ty(root));
    let chain = collect(body, root, op);
    let (mut leaves, constant) = cancel(body, folder, &chain, op)?;
    let (flags, is_float, count) = (chain.flags, ty.scalar().is_float(), leaves.len());
    let mut links: SmallVec<[Rank; 8]> = chain.links.iter().map(|&link| ranks.of(link.into())).collect();
    let is_index = op == Op::Add && feeds_address(body, root);
    // An index that does not wrap can be taken apart in its address, which is worth more.
    if !(is_index && flags.intersects(Flags::NSW | Flags::NUW)) {
        let flags = if is_float { flags - Flags::NNAN - Flags::NINF } else { Flags::empty() };
        let mut terms = Terms { body, ranks, root, op, flags, leaves: &mut leaves };
        while terms.factor().or_else(|| terms.square()).is_some() {}
        while !is_float && terms.leaves.len() > 2 && terms.reuse(&chain.links, dominators).is_some() {}
    }
    let is_shorter = leaves.len() < count;
    leaves.sort_by_key(|leaf| (ranks.of(leaf.value), leaf.negated));
    // An address takes its constant for nothing if it comes last. Otherwise it joins the cheapest part.
    let starts_negated = leaves.first().is_none_or(|leaf| leaf.negated);
    if let Some(value) = constant.or_else(|| starts_negated.then(|| body.int(ty, 0))) {
        let cheapest =
            leaves.iter().take_while(|leaf| ranks.of(leaf.value) == ranks.of(leaves[0].value)).count();
        leaves.insert(
            if starts_negated {
                0
            } else if is_index {
                leaves.len()
            } else {
                cheapest
            },
            Leaf { value, negated: false },
        );
    }
    let running = |rank: &mut Rank, leaf: &Leaf| {
        *rank = combined(*rank, ranks.of(leaf.value));
        Some(*rank)
    };
    let new_links: SmallVec<[Rank; 8]> = leaves.iter().scan(0, running).skip(1).collect();
    links.sort_unstable();
    let keeps_flags = flags.contains(Flags::NUW) && op == Op::Add && !is_shorter || is_float;
    let frees_constant = is_index
        && leaves.last().is_some_and(|leaf| leaf.value.is_constant())
        && !body.operand(root, 1).is_constant()
        && (keeps_flags || !flags.contains(Flags::NSW));
    // Sums of products are left in the order that lets each become one fused operation.
    let is_cheaper = is_shorter
        || new_links.len() < links.len()
        || op != Op::FAdd && new_links.len() == links.len() && new_links.iter().rev().lt(links.iter().rev());
    if !is_cheaper && !frees_constant {
        return None;
    }
    let flags = if keeps_flags { flags - Flags::NNAN - Flags::NINF } else { Flags::empty() };
    let mut build = body.before(root);
    Some(leaves[1..].iter().fold(leaves[0].value, |sum, leaf| {
        build.flagged(if leaf.negated { subtraction(op) } else { op }, flags, ty, &[sum, leaf.value])
    }))
}

fn feeds_address(body: &Body, mut inst: Inst) -> bool {
    for _ in 0..3 {
        let Some(user) = body.users(inst).next() else { break };
        match body.op(user) {
            Op::Gep(_) => return true,
            Op::SExt | Op::ZExt | Op::Shl | Op::Mul => inst = user,
            _ => break,
        }
    }
    false
}
