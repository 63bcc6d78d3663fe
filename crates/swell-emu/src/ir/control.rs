//! Steps a wave: calls, branches, and where its lanes meet again.
//!
//! Lanes that have branched apart wait at their next blocks, and the group that is earliest in
//! reverse postorder goes first. A lane that takes a back edge waits at the end of its cycle. So
//! lanes meet at every join, and no lane starts an iteration before the others have left the last.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use swell_ir::{Attr, Attrs, Block, ConstKind, Inst, Intrinsic, Op, PointeeKind, Traits, Value, ValueKind};

use super::Machine;
use super::arithmetic::{self, Context};
use super::cell::{Arg, Cell};
use super::image::Code;
use super::observe::keep_within;
use super::{convergent, generic};
use crate::Fault;
use crate::alu::{Mode, lanes_of, low_bits};
use crate::memory::Scratch;

const MAX_CALL_DEPTH: usize = 4096;
const STACK_BYTES: u32 = 1 << 24;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Running,
    AtBarrier,
    Ended,
}

pub(super) struct Wave<'m> {
    pub index: usize,
    pub lanes: usize,
    pub state: State,
    pub signalled: bool,
    /// The mode register, which the kernel sets for all that it calls.
    mode: Mode,
    frames: Vec<Frame<'m>>,
    pub stacks: Stacks,
    /// The lanes that have not reached `llvm.amdgcn.endpgm`.
    alive: u64,
}

pub(super) struct Stacks {
    pub scratch: Scratch,
    /// Each lane's live allocations, in order.
    pub objects: Vec<Vec<Range<u64>>>,
}

pub(super) struct Frame<'m> {
    pub code: &'m Code<'m>,
    cells: Vec<Cell>,
    pub inst: Inst,
    pub active: u64,
    /// The active lanes that have made the current call already, to other callees.
    called: u64,
    /// By position in the order, and for back edges with inner cycles first.
    waiting: BTreeMap<(usize, Reverse<u32>), (Block, u64)>,
    /// How many allocations each lane had on entry.
    marks: Vec<usize>,
    /// Each lane's variable arguments, if the function has any.
    lists: Vec<Cell>,
}

impl<'m> Frame<'m> {
    fn new(code: &'m Code<'m>, active: u64, stacks: &Stacks) -> Frame<'m> {
        Frame {
            code,
            cells: vec![None; code.cells_per_lane * stacks.objects.len()],
            inst: code.body.first_non_phi(code.body.entry()),
            active,
            called: 0,
            lists: Vec::new(),
            waiting: BTreeMap::new(),
            marks: stacks.objects.iter().map(Vec::len).collect(),
        }
    }

    #[inline]
    pub fn get(&self, value: Value, lane: usize) -> Result<Arg<'_>, String> {
        let cells = match value.kind() {
            ValueKind::Const(index) => self.code.constants[index].as_deref().map_err(String::clone)?,
            _ => &self.cells[self.code.slot(value, lane)],
        };
        Ok(Arg { ty: self.code.body.ty(value), cells })
    }

    #[inline]
    pub fn set(&mut self, value: impl Into<Value>, lane: usize, cells: &[Cell]) {
        self.cells[self.code.slot(value.into(), lane)].copy_from_slice(cells);
    }

    /// Sets the current instruction's results from those of the active lanes, one after another.
    pub fn set_results(&mut self, cells: &[Cell]) {
        let count = cells.len() / self.active.count_ones() as usize;
        lanes_of(self.active)
            .enumerate()
            .for_each(|(place, lane)| self.set(self.inst, lane, &cells[place * count..][..count]));
    }

    fn advance(&mut self) {
        (self.inst, self.called) = (self.code.body.next(self.inst).expect("a block ends in a terminator"), 0);
    }

    fn successor(&self, lane: usize) -> Result<Block, String> {
        let body = self.code.body;
        let (operands, targets) = (body.operands(self.inst), body.block_operands(self.inst));
        let Some(&condition) = operands.first() else { return Ok(targets[0]) };
        let value = self.get(condition, lane)?.defined("the condition of a branch")?;
        Ok(targets[match body.op(self.inst) {
            Op::CondBr => usize::from(value == 0),
            _ => operands[1..]
                .iter()
                .position(|&case| body.as_int(case) == Some(value))
                .map_or(0, |case| case + 1),
        }])
    }

    fn branch(&mut self) -> Result<(), Fault> {
        let Code { body, cycles, .. } = self.code;
        let from = body.block_of(self.inst);
        let mut groups: Vec<(Block, u64)> = Vec::new();
        for lane in lanes_of(self.active) {
            let to = self.successor(lane).map_err(Fault::in_lane(lane))?;
            match groups.iter_mut().find(|group| group.0 == to) {
                Some(group) => group.1 |= 1 << lane,
                None => groups.push((to, 1 << lane)),
            }
        }
        for (to, lanes) in groups {
            self.copy_phis(from, to, lanes)?;
            let key = match cycles.headed_by(to).filter(|&cycle| cycles.contains(cycle, from)) {
                Some(cycle) => (cycles.range(cycle).end * 2 - 1, Reverse(cycles.depth(cycle))),
                None => (cycles.position(to).expect("the block is reachable") * 2, Reverse(0)),
            };
            self.waiting.entry(key).or_insert((to, 0)).1 |= lanes;
        }
        Ok(())
    }

    fn copy_phis(&mut self, from: Block, to: Block, lanes: u64) -> Result<(), String> {
        let body = self.code.body;
        let copies: Vec<(Inst, Value)> =
            body.phis(to).map(|phi| (phi, body.incoming_from(phi, from))).collect();
        let mut values = Vec::new();
        for lane in lanes_of(lanes) {
            values.clear();
            for &(_, value) in &copies {
                values.extend(self.get(value, lane)?.cells);
            }
            let mut rest = &values[..];
            for &(phi, _) in &copies {
                let count = self.code.slot(phi.into(), lane).len();
                self.set(phi, lane, &rest[..count]);
                rest = &rest[count..];
            }
        }
        Ok(())
    }
}

impl<'m> Wave<'m> {
    pub fn new(
        index: usize,
        lanes: usize,
        work_items: usize,
        kernel: &'m Code<'m>,
        arguments: &[Vec<Cell>],
    ) -> Wave<'m> {
        let stacks = Stacks { scratch: Scratch::new(lanes, STACK_BYTES), objects: vec![Vec::new(); lanes] };
        let alive = low_bits(work_items as u32);
        let mut frame = Frame::new(kernel, alive, &stacks);
        for (index, cells) in arguments.iter().enumerate() {
            (0..lanes).for_each(|lane| frame.set(Value::param(index), lane, cells));
        }
        Wave {
            index,
            lanes,
            state: State::Running,
            signalled: false,
            mode: kernel.mode,
            frames: vec![frame],
            stacks,
            alive,
        }
    }

    pub fn frame(&self) -> &Frame<'m> {
        self.frames.last().expect("a running wave has a frame")
    }

    fn parts(&mut self) -> (&mut Frame<'m>, &mut Stacks) {
        (self.frames.last_mut().expect("a running wave has a frame"), &mut self.stacks)
    }

    /// Goes on with the next group of lanes, in this frame or its callers.
    fn resume(&mut self) {
        while let Some(frame) = self.frames.last_mut() {
            if let Some((_, (block, lanes))) = frame.waiting.pop_first() {
                (frame.inst, frame.active, frame.called) = (frame.code.body.first_non_phi(block), lanes, 0);
                return;
            }
            self.stacks
                .objects
                .iter_mut()
                .zip(&frame.marks)
                .for_each(|(objects, &mark)| objects.truncate(mark));
            self.frames.pop();
            let Some(caller) = self.frames.last_mut() else { break };
            caller.active &= self.alive;
            if caller.active != 0 {
                return if caller.active & !caller.called == 0 {
                    caller.advance()
                };
            }
        }
        self.state = State::Ended;
    }

    fn return_values(&mut self) -> Result<(), Fault> {
        let [.., caller, frame] = &mut self.frames[..] else { return Ok(()) };
        let header = &frame.code.function.header;
        if header.has(Attr::NO_RETURN) {
            return Err("undefined behaviour: a `noreturn` function returns".into());
        }
        let Some(&value) = frame.code.body.operands(frame.inst).first() else { return Ok(()) };
        for lane in lanes_of(frame.active) {
            caller.receive(caller.inst.into(), lane, frame.get(value, lane)?, &header.attrs.ret)?;
        }
        Ok(())
    }
}

impl<'m> Machine<'m> {
    pub(super) fn step(&mut self, wave: &mut Wave<'m>) -> Result<(), Fault> {
        self.options.count_instruction(&mut self.executed)?;
        let (body, inst) = (wave.frame().code.body, wave.frame().inst);
        if let Some(observer) = &mut self.observer {
            observer.ledger.enter_wave(wave.index);
            observer.synchronize(body.op(inst), wave.frame().active)?;
        }
        match body.op(inst) {
            Op::Br | Op::CondBr | Op::Switch => wave.parts().0.branch()?,
            Op::Ret => wave.return_values()?,
            Op::Intrinsic(Intrinsic::Endpgm) => wave.alive &= !wave.frame().active,
            Op::Unreachable => return Err("undefined behaviour: it reached `unreachable`".into()),
            Op::Call => return self.call(wave),
            op => {
                self.execute(op, wave)?;
                self.trace(wave);
                wave.parts().0.advance();
                return Ok(());
            }
        }
        wave.resume();
        Ok(())
    }

    fn execute(&mut self, op: Op, wave: &mut Wave<'m>) -> Result<(), Fault> {
        use Intrinsic::*;
        match op {
            Op::Intrinsic(SBarrier | SClusterBarrier) => {
                (wave.signalled, wave.state) = (true, State::AtBarrier)
            }
            Op::Intrinsic(SBarrierSignal) => wave.signalled = true,
            Op::Intrinsic(SBarrierWait) if wave.signalled => wave.state = State::AtBarrier,
            Op::Intrinsic(Trap | Ubsantrap) => return Err("it reached a trap".into()),
            Op::Fence(..)
            | Op::Intrinsic(
                SBarrierWait | WaveBarrier | SWaitcnt | SSendmsg | SchedBarrier | SchedGroupBarrier,
            ) => {}
            Op::Intrinsic(intrinsic) if super::environment::handles(intrinsic) => {
                let frame = wave.frames.last_mut().expect("a running wave has a frame");
                super::environment::execute(intrinsic, frame, &mut wave.mode)?
            }
            Op::Intrinsic(
                SWaitLoadcnt | SWaitStorecnt | SWaitDscnt | SWaitKmcnt | SWaitSamplecnt | SWaitBvhcnt
                | SWaitExpcnt,
            ) => {}
            Op::Intrinsic(
                SSleepVar | SDcacheInv | SDcacheInvVol | SDcacheWb | SDcacheWbVol | BufferWbinvl1
                | BufferWbinvl1Vol,
            ) => {}
            Op::Intrinsic(intrinsic) if let Some(how) = super::matrix::transpose_of(intrinsic) => {
                let (frame, stacks) = wave.parts();
                self.load_transposed(how, frame, stacks)?
            }
            Op::Intrinsic(Asyncmark | WaitAsyncmark) => {}
            Op::Intrinsic(IglpOpt | SSleep | SSetprio | SNop | Debugtrap) => {}
            Op::Intrinsic(intrinsic) if intrinsic.is(Traits::MARKER) && intrinsic != Assume => {}
            Op::Intrinsic(intrinsic) if intrinsic.is(Traits::CONVERGENT) => {
                convergent::execute(intrinsic, wave.parts().0, &self.target)?
            }
            _ => return self.execute_each_lane(op, wave),
        }
        Ok(())
    }

    fn execute_each_lane(&mut self, mut op: Op, wave: &mut Wave<'m>) -> Result<(), Fault> {
        let (first_work_item, mut mode) = (wave.index * wave.lanes, wave.mode);
        let (frame, stacks) = wave.parts();
        let (code, inst) = (frame.code, frame.inst);
        let mut operands = code.body.operands(inst);
        if let Some(plain) = code.body.constrained(inst) {
            (op, operands) = (plain.op, &operands[..plain.operands]);
        } else if op == Op::Intrinsic(Intrinsic::FptruncRound) {
            let names = ["round.tonearest", "round.upward", "round.downward", "round.towardzero"];
            let rounding =
                names.into_iter().position(|name| code.body.metadata_text(operands[1]) == Some(name));
            mode.0 = mode.0 & !15
                | (0b0101 * rounding.ok_or("the interpreter does not have this rounding mode")? as u32);
            (op, operands) = (Op::FpTrunc, &operands[..1]);
        }
        let cx = Context { ty: code.body.ty(inst), flags: code.body.flags(inst), mode };
        let is_widened = matches!(op, Op::Load(_))
            && code.body.operand(inst, 0).as_inst().and_then(|mask| code.body.intrinsic(mask))
                == Some(Intrinsic::Ptrmask);
        let (mut args, mut out) = (Vec::new(), Vec::with_capacity(64));
        let review = code.reviews.get(inst.as_u32() as usize).and_then(Option::as_ref);
        for lane in lanes_of(frame.active) {
            let start = out.len();
            args.clear();
            for &operand in operands {
                args.push(frame.get(operand, lane)?);
            }
            if op == Op::Intrinsic(Intrinsic::VaStart) {
                let cells = frame
                    .lists
                    .get(lane..=lane)
                    .ok_or("undefined behaviour: the function is not variadic")?;
                args.push(Arg { ty: swell_ir::Type::ptr(0), cells });
            }
            let done = match op {
                Op::Alloca(..) | Op::Load(_) | Op::Store(_) | Op::AtomicRmw(..) | Op::CmpXchg { .. } => {
                    self.lane(stacks, lane).access(op, cx.ty, &args, is_widened, &mut out)
                }
                Op::Intrinsic(Intrinsic::Assume) if args[0].at(0) == Some(1) => Ok(()),
                Op::Intrinsic(Intrinsic::Assume) => {
                    Err("undefined behaviour: an assumption does not hold".into())
                }
                Op::Intrinsic(intrinsic) => {
                    if let Some(operation) = code.instructions.get(&inst) {
                        self.run_instruction(intrinsic, operation, cx, &args, lane, &mut out);
                    } else if let Some(cell) = self.query(intrinsic, cx, &args, first_work_item + lane) {
                        out.push(cell);
                    } else if !generic::evaluate(intrinsic, cx, &args, &mut out) {
                        let attrs = &code.body.call_site(inst).attrs;
                        self.lane(stacks, lane)
                            .intrinsic(intrinsic, cx.ty, attrs, &args, &mut out)
                            .map_err(Fault::in_lane(lane))?;
                    }
                    Ok(())
                }
                _ => arithmetic::evaluate(op, cx, &args, &mut out),
            };
            done.map_err(Fault::in_lane(lane))?;
            if let (Some(review), Some(observer)) = (review, &mut self.observer) {
                observer.review(review, cx, &args, &mut out[start..]);
            }
        }
        frame.set_results(&out);
        Ok(())
    }

    /// Enters the callee of the first lane that has yet to call, with all lanes that share it.
    fn call(&mut self, wave: &mut Wave<'m>) -> Result<(), Fault> {
        if wave.frames.len() == MAX_CALL_DEPTH {
            return Err(format!("calls nest more than {MAX_CALL_DEPTH} deep").into());
        }
        let saturates = wave.mode.0 & Mode::FP16_OVERFLOW != 0;
        let (frame, stacks) = wave.parts();
        let (body, inst, remaining) = (frame.code.body, frame.inst, frame.active & !frame.called);
        let (callee, args) = (body.callee(inst).expect("a call has a callee"), body.args(inst));
        if let Some(ConstKind::Asm(asm)) = body.as_constant(callee).map(|constant| &constant.kind) {
            return frame.inline_assembly(&asm.text, &asm.constraints);
        }
        if let Some(name) = body.direct_callee(inst).and_then(|it| it.as_str().strip_prefix("llvm.amdgcn.")) {
            let results = match name.strip_prefix("image.") {
                Some(name) => self.access_image(name, frame, stacks)?,
                None => convergent::Call::new(frame, &self.target).by_name(name, &self.target, saturates)?,
            };
            frame.set_results(
                &results.ok_or_else(|| format!("the interpreter does not have `llvm.amdgcn.{name}`"))?,
            );
            self.trace(wave);
            wave.parts().0.advance();
            return Ok(());
        }
        let address = |lane: usize| frame.get(callee, lane)?.defined("the callee");
        let first = address(remaining.trailing_zeros() as usize)?;
        let lanes =
            lanes_of(remaining).filter(|&lane| address(lane) == Ok(first)).map(|lane| 1 << lane).sum();
        let code = self.image.code_at(first)?;
        let header = &code.function.header;
        let fixed = if header.variadic { header.params.len().min(args.len()) } else { args.len() };
        let (args, others) = args.split_at(fixed);
        if header.ret != body.ty(inst)
            || !args.iter().map(|&arg| body.ty(arg)).eq(header.params.iter().copied())
        {
            return Err(format!("the call does not have the signature of `@{}`", header.name()).into());
        }
        let mut entered = Frame::new(code, lanes, stacks);
        for (lane, (index, &arg)) in
            lanes_of(lanes).flat_map(|lane| args.iter().enumerate().map(move |arg| (lane, arg)))
        {
            let (value, attrs) = (frame.get(arg, lane)?, header.attrs.param(index));
            entered.receive(Value::param(index), lane, value, attrs)?;
            if let Some((PointeeKind::ByVal, ty)) = attrs.pointee {
                let copy = self
                    .lane(stacks, lane)
                    .copy_to_stack(value, ty, attrs.align)
                    .map_err(Fault::in_lane(lane))?;
                entered.set(Value::param(index), lane, &[Some(copy)]);
            }
        }
        for lane in lanes_of(lanes).filter(|_| header.variadic) {
            let mut arguments = Vec::new();
            for (&argument, index) in others.iter().zip(fixed..) {
                arguments.push((frame.get(argument, lane)?, body.call_site(inst).attrs.param(index).pointee));
            }
            entered.lists.resize(lane, None);
            entered.lists.push(self.lane(stacks, lane).make_list(&arguments).map_err(Fault::in_lane(lane))?);
        }
        frame.called |= lanes;
        wave.frames.push(entered);
        Ok(())
    }

    fn trace(&self, wave: &Wave) {
        if !self.options.trace {
            return;
        }
        let (frame, [x, y, z]) = (wave.frame(), self.workgroup);
        let show = |cell: &Cell| cell.map_or("poison".into(), |bits| format!("{bits:x}"));
        let value = |lane| {
            frame.cells[frame.code.slot(frame.inst.into(), lane)]
                .iter()
                .map(show)
                .collect::<Vec<_>>()
                .join(",")
        };
        let values = crate::lane_list(lanes_of(frame.active).map(value).collect());
        crate::trace(format!(
            "[{x},{y},{z}/{}] {}  lanes={:x}  {values}",
            wave.index,
            frame.describe_inst(),
            frame.active
        ));
    }
}

impl Frame<'_> {
    /// Takes an argument or a result, and holds it to what its attributes promise.
    fn receive(&mut self, place: Value, lane: usize, value: Arg, attrs: &Attrs) -> Result<(), Fault> {
        let cells = &mut self.cells[self.code.slot(place, lane)];
        cells.copy_from_slice(value.cells);
        if let Some(&(_, low, end)) = attrs.range.as_deref() {
            keep_within(&[[low, end]], value.ty, cells);
        }
        if attrs.has(Attr::NO_UNDEF) && cells.contains(&None) {
            return Err(Fault::in_lane(lane)("undefined behaviour: a `noundef` value is poison".into()));
        }
        Ok(())
    }

    /// Runs assembly that does nothing: it may pass its operand through, to hide it from an optimizer.
    fn inline_assembly(&mut self, text: &str, constraints: &str) -> Result<(), Fault> {
        let (body, inst) = (self.code.body, self.inst);
        let is_idle = |line: &str| {
            line.is_empty()
                || [";", "//", "v_nop", "s_nop", "s_waitcnt"].iter().any(|start| line.starts_with(start))
        };
        let passed = body
            .args(inst)
            .first()
            .filter(|&&arg| body.ty(arg) == body.ty(inst) && constraints.split(',').nth(1) == Some("0"));
        if !text.lines().map(str::trim).all(is_idle)
            || passed.is_none() && body.ty(inst) != swell_ir::Type::VOID
        {
            return Err("the interpreter cannot run inline assembly".into());
        }
        for (&arg, lane) in passed
            .into_iter()
            .flat_map(|arg| std::iter::repeat(arg).zip(lanes_of(self.active)))
            .collect::<Vec<_>>()
        {
            let cells = self.get(arg, lane)?.cells.to_vec();
            self.set(inst, lane, &cells);
        }
        self.advance();
        Ok(())
    }
}
