//! Allocates random functions under the checker, and plants faults for the checker to find.

use fastrand::Rng;
use swell_isa::{Opcode, Reg, Target};

use super::{Allocation, allocate, check};
use crate::analyses::Analyzed;
use crate::budget::Budget;
use crate::mir::{Bank, Block, Class, Function, Inst, Op, Operand, Part, abi};
use crate::{branches, canonicalize, dead_code, exec, frame, layout, pressure, schedule, verify};

struct Generator {
    rng: Rng,
    func: Function,
    block: Block,
    /// The registers whose definitions dominate the current place.
    visible: Vec<Part>,
    has_calls: bool,
}

impl Generator {
    fn function(seed: u64, target: &Target) -> Function {
        let mut rng = Rng::with_seed(seed);
        let mut func = Function::new(rng.bool(), target.is_wave64());
        let (block, has_calls) = (func.add_block(), rng.u8(..4) == 0);
        let mut it = Generator { rng, func, block, visible: Vec::new(), has_calls };
        let inputs = [(Class::vgpr(1), Reg::vgpr(0)), (Class::sgpr(2), abi::RETURN_ADDRESS)];
        let inputs = inputs.map(|(class, reg)| Operand::Pinned(it.define(class), reg));
        it.push(Op::Entry, &inputs, &[]);
        let size = 1 << it.rng.u32(2..9);
        it.region(size);
        (0..it.rng.usize(..size)).for_each(|_| it.consume());
        if it.func.is_kernel {
            it.push(Opcode::S_ENDPGM, &[], &[]);
        } else {
            let result = Operand::Pinned(it.pick(Class::vgpr(2)), Reg::vgpr(0));
            it.push(Op::Return, &[], &[it.visible[1].into(), result]);
        }
        it.func
    }

    fn push(&mut self, op: impl Into<Op>, defs: &[Operand], sources: &[Operand]) {
        self.func.push(self.block, Inst::new(op, defs, sources));
    }

    fn define(&mut self, class: Class) -> Part {
        self.visible.push(self.func.add_vreg(class));
        self.visible[self.visible.len() - 1]
    }

    /// A part of a visible register, or a new tuple of several.
    fn pick(&mut self, class: Class) -> Part {
        let fits = |part: &&Part| self.func.bank(**part) == class.bank && part.dwords >= class.dwords;
        let candidates: Vec<Part> = self.visible.iter().filter(fits).copied().collect();
        if let Some(&part) = self.rng.choice(&candidates).filter(|_| class.dwords == 1 || self.rng.bool()) {
            return part.slice(self.rng.u8(..=part.dwords - class.dwords), class.dwords);
        }
        let mut piece = |_| match self.rng.u8(..12) {
            0 => Operand::Imm(self.rng.i64(-20..200)),
            1 => Operand::Undef(1),
            2 => self.pick(Class::sgpr(1)).into(),
            _ => self.pick(Class { dwords: 1, ..class }).into(),
        };
        let pieces: Vec<Operand> = (0..class.dwords).map(&mut piece).collect();
        let tuple = self.define(class);
        self.push(Op::RegSequence, &[tuple.into()], &pieces);
        tuple
    }

    /// Emits `op` with operands of the classes given; a class of no dwords stands for `off`.
    fn emit(&mut self, op: impl Into<Op>, defs: &[Class], sources: &[Class]) -> Vec<Operand> {
        let mut source =
            |&class: &Class| if class.dwords == 0 { Operand::Off } else { self.pick(class).into() };
        let sources: Vec<Operand> = sources.iter().map(&mut source).collect();
        let defs: Vec<Operand> = defs.iter().map(|&class| self.define(class).into()).collect();
        self.push(op, &defs, &sources);
        defs
    }

    fn consume(&mut self) {
        let (v, s) = (Class::vgpr, Class::sgpr);
        match self.rng.u8(..3) {
            0 => self.emit(Opcode::GLOBAL_STORE_B32, &[], &[v(1), v(1), s(2)]),
            1 => self.emit(Opcode::GLOBAL_STORE_B96, &[], &[v(2), v(3), s(0)]),
            _ => self.emit(Opcode::GLOBAL_STORE_B128, &[], &[v(1), v(4), s(2)]),
        };
    }

    fn instruction(&mut self) {
        let (v, s, mask) = (Class::vgpr, Class::sgpr, self.func.mask_class());
        match self.rng.u8(..12) {
            0 => _ = self.emit(Opcode::GLOBAL_LOAD_B128, &[v(4)], &[v(2), s(0)]),
            1 => _ = self.emit(Opcode::S_LOAD_B256, &[s(8)], &[s(2), s(0)]),
            2 => _ = self.emit(Opcode::V_FMAC_F32, &[v(1)], &[s(1), v(1), v(1)]),
            3 => _ = self.emit(Opcode::V_MAD_U64_U32, &[v(2), mask], &[v(1), v(1), v(2)]),
            4 => _ = self.emit(Opcode::V_CNDMASK_B32, &[v(1)], &[v(1), v(1), mask]),
            5 => {
                self.emit(Opcode::S_ADD_U32, &[s(1)], &[s(1), s(1)]);
                self.emit(Opcode::S_ADDC_U32, &[s(1)], &[s(1), s(1)]);
            }
            6 if self.has_calls => {
                let callee = self.pick(s(2)).into();
                let arguments = [(v(1), 0), (v(1), 1), (v(2), 2)]
                    .map(|(class, at)| Operand::Pinned(self.pick(class), Reg::vgpr(at)));
                let result = Operand::Pinned(self.define(v(2)), Reg::vgpr(0));
                self.push(Op::Call, &[result], &[&[callee], &arguments[..]].concat());
            }
            7 => self.consume(),
            8 if mask.dwords == 1 => {
                _ = self.emit(Opcode::V_WMMA_F32_16X16X16_F16, &[v(8)], &[v(8), v(8), v(8)])
            }
            _ => _ = self.emit(Opcode::V_FMA_F32, &[v(1)], &[v(1), v(1), v(1)]),
        }
    }

    fn region(&mut self, mut size: usize) {
        while size > 0 {
            let inner = self.rng.usize(..size);
            match self.rng.u8(..16) {
                0 | 1 => self.conditional(inner),
                2 => self.repeat(inner),
                _ => {
                    self.instruction();
                    size += inner;
                }
            }
            size -= inner + 1;
        }
    }

    fn phi_classes(&mut self) -> Vec<Class> {
        let count = if self.rng.u8(..8) == 0 { 40 } else { 5 };
        let class = |rng: &mut Rng| Class {
            bank: [Bank::Sgpr, Bank::Vgpr][rng.usize(..2)],
            dwords: [1, 1, 2, 4][rng.usize(..4)],
        };
        (0..self.rng.usize(..count)).map(|_| class(&mut self.rng)).collect()
    }

    fn pick_all(&mut self, classes: &[Class]) -> Vec<Operand> {
        classes
            .iter()
            .map(
                |&class| {
                    if self.rng.u8(..16) == 0 {
                        Operand::Undef(class.dwords)
                    } else {
                        self.pick(class).into()
                    }
                },
            )
            .collect()
    }

    /// Sets SCC, or returns a lane mask.
    fn condition(&mut self) -> Option<Operand> {
        if self.rng.bool() {
            return Some(self.emit(Opcode::V_CMP_LT_U32, &[self.func.mask_class()], &[Class::vgpr(1); 2])[0]);
        }
        self.emit(Opcode::S_CMP_LT_U32, &[], &[Class::sgpr(1); 2]);
        None
    }

    fn conditional(&mut self, size: usize) {
        let (classes, then, join) = (self.phi_classes(), self.func.add_block(), self.func.add_block());
        let (skipping, saved) = (self.pick_all(&classes), self.func.add_vreg(self.func.mask_class()).into());
        let mask = self.condition();
        match mask {
            Some(mask) => self.push(Op::If, &[saved], &[mask, join.into()]),
            None => self.push(Opcode::S_CBRANCH_SCC0, &[], &[join.into()]),
        }
        self.push(Opcode::S_BRANCH, &[], &[then.into()]);
        let (head, visible) = (std::mem::replace(&mut self.block, then), self.visible.len());
        self.region(size);
        let taken = self.pick_all(&classes);
        self.push(Opcode::S_BRANCH, &[], &[join.into()]);
        let tail = std::mem::replace(&mut self.block, join);
        self.visible.truncate(visible);
        for (index, &class) in classes.iter().enumerate() {
            let phi = self.define(class).into();
            self.push(Op::Phi, &[phi], &[skipping[index], head.into(), taken[index], tail.into()]);
        }
        mask.into_iter().for_each(|_| self.push(Op::EndCf, &[], &[saved]));
    }

    fn repeat(&mut self, size: usize) {
        let (classes, header, exit) = (self.phi_classes(), self.func.add_block(), self.func.add_block());
        let initial = self.pick_all(&classes);
        self.push(Opcode::S_BRANCH, &[], &[header.into()]);
        let before = std::mem::replace(&mut self.block, header);
        for (&class, initial) in classes.iter().zip(initial) {
            let phi = self.define(class).into();
            self.push(Op::Phi, &[phi], &[initial, before.into()]);
        }
        self.region(size);
        for (index, next) in self.pick_all(&classes).into_iter().enumerate() {
            [next, self.block.into()]
                .into_iter()
                .for_each(|source| self.func.blocks[header].insts[index].push_source(source));
        }
        let mask = self.condition();
        match mask {
            Some(mask) => self.push(Op::Loop, &[], &[mask, header.into()]),
            None => self.push(Opcode::S_CBRANCH_SCC1, &[], &[header.into()]),
        }
        self.push(Opcode::S_BRANCH, &[], &[exit.into()]);
        self.block = exit;
        mask.into_iter().for_each(|mask| self.push(Op::EndCf, &[], &[mask]));
    }
}

/// A random function before and after allocation.
fn allocated(seed: u64) -> (Function, Function, Allocation, Target) {
    let target = Target::from_name(["gfx1100", "gfx1100", "gfx942"][seed as usize % 3]).unwrap();
    let (sgprs, vgprs) = ([64, 100][seed as usize % 2], [8, 24, 64, 128, 256][seed as usize % 5]);
    let budget = Budget { sgprs, vgprs, vector: vgprs + target.max_agprs() / 32, waves: target.max_waves() };
    let mut func = Generator::function(seed, &target);
    verify(&func, &target).unwrap();
    layout::lay_out(&mut func);
    canonicalize::canonicalize(&mut func, &target);
    dead_code::eliminate_dead_code(&mut func, &target);
    let mut func = Analyzed::new(func, target);
    if seed % 7 < 4 {
        schedule::hoist_invariants(&mut func, &budget);
        pressure::rematerialize(&mut func, &budget);
        schedule::reduce_pressure(&mut func, &budget);
        pressure::choose_accumulators(&mut func, Some(&budget));
        pressure::spill_invariants(&mut func, &budget);
        schedule::schedule(&mut func, &budget);
    }
    verify(&func, &target).unwrap_or_else(|fault| panic!("seed {seed}: {fault}\n{}", *func));
    let before = func.clone();
    let allocation = allocate(&mut func, &budget, None);
    (before, func.clone(), allocation, target)
}

#[test]
fn random_functions_pass_the_checker_and_the_verifier() {
    let seeds = std::env::var("SWELL_SEEDS").map_or(60, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (before, mut func, mut allocation, target) = allocated(seed);
        check(&before, &func, &allocation, &target)
            .unwrap_or_else(|fault| panic!("seed {seed}: {fault}\n{before}\n{func}"));
        let order = exec::lower_exec(&mut func, std::mem::take(&mut allocation.edges));
        frame::lower_frame(&mut func, &target, &allocation);
        branches::tidy_branches(&mut func, &order);
        verify(&func, &target).unwrap_or_else(|fault| panic!("seed {seed}: {fault}\n{func}"));
    }
}

/// How many of some allocations the checker rejects once `plant` has damaged them, and how many it damaged.
fn caught(plant: impl Fn(&mut Function, &mut Allocation) -> Option<()>) -> (usize, usize) {
    let verdicts = (0..24).filter_map(|seed| {
        let (before, mut func, mut allocation, target) = allocated(seed);
        plant(&mut func, &mut allocation).map(|()| check(&before, &func, &allocation, &target).is_err())
    });
    verdicts.fold((0, 0), |(caught, planted), is_caught| (caught + usize::from(is_caught), planted + 1))
}

#[track_caller]
fn assert_all_caught((caught, planted): (usize, usize)) {
    assert!(planted > 2 && caught == planted, "{caught} of {planted}");
}

#[test]
fn the_checker_finds_a_source_in_the_wrong_register() {
    assert_all_caught(caught(|func, _| {
        let store = func.insts_mut().find(|inst| inst.opcode() == Some(Opcode::GLOBAL_STORE_B128))?;
        store.sources_mut()[1] = Operand::Reg(Reg::vgpr(252), 4);
        Some(())
    }));
}

#[test]
fn the_checker_finds_missing_stores() {
    assert_all_caught(caught(|func, allocation| {
        let is_store = |inst: &Inst| inst.is_inserted && inst.is(swell_isa::Flags::STORE);
        func.blocks.values_mut().for_each(|block| block.insts.retain(|inst| !is_store(inst)));
        (allocation.spills[Bank::Vgpr as usize] > 10).then_some(())
    }));
}

#[test]
fn the_checker_finds_edge_code_that_harms_the_other_edge() {
    assert_all_caught(caught(|_, allocation| {
        let confined = allocation.edges.iter_mut().flatten().filter(|code| code.vector.is_confined);
        (confined.map(|code| code.vector.is_confined = false).count() > 2).then_some(())
    }));
}

#[test]
fn the_checker_finds_a_broken_tie() {
    assert_all_caught(caught(|func, _| {
        let fmac = func.insts_mut().find(|inst| inst.opcode() == Some(Opcode::V_FMAC_F32))?;
        fmac.defs_mut()[0] = Operand::Reg(Reg::vgpr(255), 1);
        Some(())
    }));
}
