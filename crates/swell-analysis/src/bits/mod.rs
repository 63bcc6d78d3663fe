//! Known bits and bounds of integers and pointers.
//!
//! A question looks a few instructions deep and remembers nothing. A pass that asks about most
//! values records each in a [`BitAnalysis`] as it goes, which costs one step for each and sees
//! through chains of any length.

mod known;
#[cfg(test)]
mod tests;
mod transfer;

use cranelift_entity::EntityRef;
use swell_ir::{
    Align, Attrs, Block, Body, ConstKind, Constant, Flags, Header, Inst, IntPred, Intrinsic, Op, Symbols,
    Type, Value, ValueKind, index_type, low_mask,
};

pub use self::known::KnownBits;
use crate::gep_step;

const DEPTH: u32 = 6;
const PHI_DEPTH: u32 = 2;
const MAX_ASSUMED: usize = 24;
const MAX_PHI_ENTRIES: usize = 8;

/// What is known of an integer or a pointer, or of all lanes of a vector of them.
pub fn known_bits(body: &Body, header: &Header, value: Value) -> KnownBits {
    BitAnalysis::new(header, None).of(body, value)
}

/// How many of an integer's top bits equal its sign bit, itself included.
pub fn sign_bits(body: &Body, header: &Header, value: Value) -> u32 {
    known_bits(body, header, value).sign_bits()
}

/// The alignment that a pointer is sure to have.
pub fn known_align(body: &Body, header: &Header, symbols: &dyn Symbols, pointer: Value) -> Align {
    Align::from_log2(BitAnalysis::new(header, Some(symbols)).of(body, pointer).trailing_zeros())
}

/// The size that `reqd_work_group_size` fixes along an axis, 0 being x. clang also puts it on the function
/// that holds a kernel's body, where it does not hold if another kernel is the caller.
pub fn required_workgroup_size(header: &Header, axis: usize) -> Option<u32> {
    let size = header.symbol.metadata.get("reqd_work_group_size")?.operands().get(axis)?.as_int()?;
    u32::try_from(size).ok().filter(|&size| size != 0 && header.is_kernel())
}

/// The most work-items that a workgroup can have along an axis.
pub fn max_workgroup_size(header: &Header, axis: usize) -> u32 {
    required_workgroup_size(header, axis).or(header.settings().workgroup_size[1]).unwrap_or(1024).max(1)
}

pub struct BitAnalysis<'a> {
    header: &'a Header,
    /// Tells the alignment of globals.
    symbols: Option<&'a dyn Symbols>,
    /// By instruction, one more than its place in `records`.
    places: Vec<u32>,
    records: Vec<KnownBits>,
    /// This many records no longer count.
    forgotten: u32,
    /// What holds at the place that the questions are about, innermost last.
    pub assumed: Vec<(Value, KnownBits)>,
}

impl<'a> BitAnalysis<'a> {
    pub fn new(header: &'a Header, symbols: Option<&'a dyn Symbols>) -> Self {
        BitAnalysis {
            header,
            symbols,
            places: Vec::new(),
            records: Vec::new(),
            forgotten: 0,
            assumed: Vec::new(),
        }
    }

    #[inline]
    pub fn of(&self, body: &Body, value: Value) -> KnownBits {
        self.value(body, value, DEPTH)
    }

    /// Works an instruction out afresh and remembers it.
    pub fn record(&mut self, body: &Body, inst: Inst) -> KnownBits {
        let known = self.inst(body, inst, DEPTH);
        self.set(body, inst, known);
        known
    }

    pub fn set(&mut self, body: &Body, inst: Inst, known: KnownBits) {
        if inst.index() >= self.places.len() {
            self.records.reserve(body.inst_count().saturating_sub(self.records.len()));
            self.places.resize(body.inst_limit() + body.inst_limit() / 4, 0);
        }
        match &mut self.places[inst.index()] {
            place if *place > self.forgotten => self.records[*place as usize - 1] = known,
            place => {
                self.records.push(known);
                *place = self.records.len() as u32;
            }
        }
    }

    pub fn forget_all(&mut self) {
        self.forgotten = self.records.len() as u32;
    }

    #[inline(always)]
    fn value(&self, body: &Body, value: Value, depth: u32) -> KnownBits {
        match value.as_inst().and_then(|inst| self.recorded(inst)) {
            Some(known) if self.assumed.is_empty() => known,
            _ => self.any_value(body, value, depth),
        }
    }

    #[inline]
    fn recorded(&self, inst: Inst) -> Option<KnownBits> {
        let place = *self.places.get(inst.index())?;
        (place > self.forgotten).then(|| self.records[place as usize - 1])
    }

    fn any_value(&self, body: &Body, value: Value, depth: u32) -> KnownBits {
        // Behind a phi, a value may be that of an earlier trip through a loop.
        let mut assumed = self.assumed.iter().rev().take(if depth > PHI_DEPTH { MAX_ASSUMED } else { 0 });
        if let Some(&(_, known)) = assumed.find(|entry| entry.0 == value) {
            return known;
        }

        match value.kind() {
            ValueKind::Inst(inst) => match self.recorded(inst) {
                Some(known) => known,
                _ if depth == 0 => unknown(body.ty(inst)),
                _ => self.inst(body, inst, depth - 1),
            },
            ValueKind::Param(index) => with_attrs(body.ty(value), self.header.attrs.param(index)),
            ValueKind::Const(_) => match body.as_constant(value).expect("a constant") {
                &Constant { ty, kind: ConstKind::Int(bits) } => KnownBits::constant(ty.scalar_bits(), bits),
                constant => self.constant(constant),
            },
        }
    }

    fn constant(&self, constant: &Constant) -> KnownBits {
        let (unknown, width) = (unknown(constant.ty), constant.ty.scalar_bits());
        match &constant.kind {
            ConstKind::Int(value) => KnownBits::constant(width, *value),
            ConstKind::Zero if width != 0 => KnownBits::constant(width, 0),
            ConstKind::Aggregate(lanes) if constant.ty.is_vector() => {
                let lanes = lanes.iter().filter(|lane| lane.kind != ConstKind::Poison);
                lanes.map(|lane| self.constant(lane)).reduce(KnownBits::or_else).unwrap_or(unknown)
            }
            ConstKind::Global(name) => match self.symbols.and_then(|symbols| symbols.variable(name)) {
                Some(variable) => aligned(unknown, variable.align()),
                None => unknown,
            },
            ConstKind::Expr(expr) => match (expr.op, &expr.operands[..]) {
                (Op::Gep(Type::I8), [base, offset]) if offset.ty.bits() == width => {
                    self.constant(base).binary(Op::Add, Flags::empty(), self.constant(offset))
                }
                (Op::IntToPtr, [address]) if address.ty.bits() == width => self.constant(address),
                _ => unknown,
            },
            _ => unknown,
        }
    }

    fn inst(&self, body: &Body, inst: Inst, depth: u32) -> KnownBits {
        let (op, ty, operands) = (body.op(inst), body.ty(inst), body.operands(inst));
        let (unknown, width) = (unknown(ty), ty.scalar_bits());
        if width > 64 || width == 0 || ty.scalar().is_float() {
            return unknown;
        }
        let operand = |index: usize| self.value(body, operands[index], depth);
        match op {
            _ if op.is_int_binary() => operand(0).binary(op, body.flags(inst), operand(1)),
            Op::ZExt if body.flags(inst).contains(Flags::NNEG) => {
                operand(0).with_signed(0, i128::MAX).resized(width, false)
            }
            Op::Trunc | Op::ZExt | Op::SExt | Op::PtrToInt | Op::IntToPtr => {
                operand(0).resized(width, op == Op::SExt)
            }
            // A cast between address spaces may turn null into all ones, except among the 64-bit ones.
            Op::AddrSpaceCast if width == 64 && body.ty(operands[0]).scalar_bits() == 64 => operand(0),
            Op::Select => operand(1).or_else(operand(2)),
            Op::ExtractElement => operand(0),
            Op::InsertElement | Op::ShuffleVector => {
                let is_poison = |value| body.as_constant(value).is_some_and(|c| c.kind == ConstKind::Poison);
                let sources = (0..2).filter(|&index| !is_poison(operands[index]));
                sources.map(operand).reduce(KnownBits::or_else).unwrap_or(unknown)
            }
            Op::Phi => self.phi(body, inst, depth).unwrap_or(unknown),
            Op::Alloca(_, align) => aligned(unknown, align),
            Op::Gep(_) => self.gep(body, inst, depth).unwrap_or(unknown),
            Op::Load(_) => with_metadata(body, inst, unknown),
            Op::Call => with_metadata(body, inst, with_attrs(ty, &body.call_site(inst).attrs.ret)),
            Op::Intrinsic(intrinsic) => {
                let ids =
                    |axis| unknown.with_unsigned(0, u128::from(max_workgroup_size(self.header, axis)) - 1);
                let known = match intrinsic {
                    Intrinsic::WorkitemIdX => ids(0),
                    Intrinsic::WorkitemIdY => ids(1),
                    Intrinsic::WorkitemIdZ => ids(2),
                    Intrinsic::KernargSegmentPtr => aligned(unknown, Align::of(16)),
                    Intrinsic::ImplicitargPtr | Intrinsic::DispatchPtr | Intrinsic::QueuePtr => {
                        aligned(unknown, Align::DWORD)
                    }
                    Intrinsic::Ptrmask if body.ty(operands[1]).scalar_bits() == width => {
                        operand(0).binary(Op::And, Flags::empty(), operand(1))
                    }
                    _ => KnownBits::intrinsic(intrinsic, width, &operand),
                };
                with_metadata(body, inst, known.and_also(with_attrs(ty, &body.call_site(inst).attrs.ret)))
            }
            _ => unknown,
        }
    }

    fn gep(&self, body: &Body, inst: Inst, depth: u32) -> Option<KnownBits> {
        let mut known = self.value(body, body.operand(inst, 0), depth);
        let width = known.width();
        if known.trailing_zeros() == 0 || index_type(body.ty(inst).space()?).bits() != width {
            return None;
        }
        let step = gep_step(body, inst)?;
        let mut add = |term| known = known.binary(Op::Add, Flags::empty(), term);
        add(KnownBits::constant(width, step.offset as u128));
        for &(index, scale) in &step.terms {
            let index = self.value(body, index, depth).resized(width, true);
            add(index.binary(Op::Mul, Flags::empty(), KnownBits::constant(width, scale as u128)));
        }
        Some(known)
    }

    /// Phis fan out and close cycles, so what lies behind one gets little depth.
    fn phi(&self, body: &Body, phi: Inst, depth: u32) -> Option<KnownBits> {
        if body.operands(phi).len() > MAX_PHI_ENTRIES {
            return None;
        }
        let depth = depth.min(PHI_DEPTH);
        if let Some(known) = self.induction(body, phi, depth) {
            return Some(known);
        }
        let mut result: Option<KnownBits> = None;
        for (pred, value) in body.incoming(phi).filter(|&(_, value)| value != phi.into()) {
            let mut known = self.value(body, value, depth);
            if let Some((holds, bound)) = edge_test(body, pred, body.block_of(phi), value) {
                known = known.given(holds, self.value(body, bound, 0));
            }
            result = Some(result.map_or(known, |result| result.or_else(known)));
            if result?.is_unknown() {
                break;
            }
        }
        result
    }

    /// A phi that starts at one value and then steps from itself.
    fn induction(&self, body: &Body, phi: Inst, depth: u32) -> Option<KnownBits> {
        let &[first, second] = body.operands(phi) else { return None };
        let steps = |value| {
            body.def(value).filter(|(_, op, operands)| {
                (op.is_int_binary() || matches!(op, Op::Gep(_))) && operands[0] == phi.into()
            })
        };
        let back = usize::from(steps(second).is_some());
        let (next, op, operands) = steps([first, second][back])?;
        let start = self.value(body, [second, first][back], depth);
        let (width, flags) = (start.width(), body.flags(next));
        let multiple_of =
            |zeros: u32| KnownBits::from_bits(width, low_mask(zeros.min(start.trailing_zeros())), 0);
        if let Op::Gep(_) = op {
            let step = gep_step(body, next)?;
            let zeros = step.terms.iter().map(|&(index, scale)| {
                scale.trailing_zeros() + self.value(body, index, depth).trailing_zeros()
            });
            return Some(multiple_of(zeros.fold(step.offset.trailing_zeros(), u32::min)));
        }
        let step = self.value(body, operands[1], depth);
        let (nsw, unknown) = (flags.contains(Flags::NSW), KnownBits::unknown(width));
        let mut known = match op {
            Op::Add | Op::Sub => {
                let (up, down) = (step.is_non_negative(), step.smax() <= 0);
                let (rises, falls) = if op == Op::Add { (up, down) } else { (down, up) };
                let min = if nsw && rises { start.smin() } else { i128::MIN };
                let max = if nsw && falls { start.smax() } else { i128::MAX };
                multiple_of(step.trailing_zeros()).with_signed(min, max)
            }
            Op::Shl if nsw && start.is_non_negative() => {
                multiple_of(width).with_signed(start.smin(), i128::MAX)
            }
            Op::Shl | Op::Mul => multiple_of(width),
            Op::LShr | Op::UDiv | Op::And => unknown.with_unsigned(0, start.umax()),
            Op::AShr => unknown.with_signed(start.smin().min(0), start.smax().max(-1)),
            _ => return None,
        };
        let latch = body.block_operands(phi)[back];
        let mut again = known.binary(op, flags, step);
        if let Some((holds, bound)) = edge_test(body, latch, body.block_of(phi), next.into()) {
            let bound = self.value(body, bound, 0);
            again = again.given(holds, bound);
            if let (Op::Add, IntPred::Ne, Some(reached)) = (op, holds, counted_range(start, step, bound)) {
                return Some(known.and_also(reached));
            }
        } else if let Some((holds, bound)) = edge_test(body, latch, body.block_of(phi), phi.into()) {
            again = known.given(holds, self.value(body, bound, 0)).binary(op, flags, step);
        }
        known = known.and_also(start.or_else(again));
        Some(known)
    }
}

/// The values of a counter that rises by a constant step until it equals a constant.
fn counted_range(start: KnownBits, step: KnownBits, end: KnownBits) -> Option<KnownBits> {
    let (step, end) = (step.as_constant().map(|_| step.smin())?, end.as_constant().map(|_| end.smin())?);
    let lands = step == 1 || step > 0 && start.as_constant().is_some() && (end - start.smin()) % step == 0;
    (lands && start.smax() < end)
        .then(|| KnownBits::unknown(start.width()).with_signed(start.smin(), end - step))
}

/// The comparison of `value` that holds on an edge because its branch tests it.
///
/// While a pass rebuilds a graph, a phi may have an entry for an edge that does not exist.
fn edge_test(body: &Body, from: Block, to: Block, value: Value) -> Option<(IntPred, Value)> {
    let branch = body.last_inst(from).filter(|&last| body.op(last) == Op::CondBr)?;
    let &[if_true, if_false] = body.block_operands(branch) else { return None };
    let (_, Op::ICmp(pred), &[tested, bound]) = body.def(body.operand(branch, 0))? else { return None };
    (tested == value && (to == if_true) != (to == if_false))
        .then(|| (if to == if_true { pred } else { pred.inverse() }, bound))
}

#[inline]
fn unknown(ty: Type) -> KnownBits {
    KnownBits::unknown(ty.scalar_bits().max(1))
}

fn aligned(known: KnownBits, align: Align) -> KnownBits {
    known.with_bits(low_mask(align.log2()), 0)
}

#[inline]
fn with_attrs(ty: Type, attrs: &Attrs) -> KnownBits {
    match (&attrs.range, attrs.align) {
        (Some(range), _) => unknown(ty).with_range(range.1, range.2),
        (_, Some(align)) => aligned(unknown(ty), align),
        _ => unknown(ty),
    }
}

fn with_metadata(body: &Body, inst: Inst, known: KnownBits) -> KnownBits {
    let attachments = body.attachments(inst);
    if attachments.is_empty() {
        return known;
    }
    if let Some(ranges) = attachments.get("range") {
        let range = |pair: &[swell_ir::Metadata]| match (pair[0].as_int(), pair[1].as_int()) {
            (Some(start), Some(end)) => known.with_range(start, end),
            _ => known,
        };
        return ranges.operands().chunks_exact(2).map(range).reduce(KnownBits::or_else).unwrap_or(known);
    }
    match attachments.get("align").and_then(|align| align.operands().first()?.as_int()) {
        Some(bytes) if bytes != 0 => aligned(known, Align::of(bytes as u64)),
        _ => known,
    }
}
