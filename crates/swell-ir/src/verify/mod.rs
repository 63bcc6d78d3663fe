//! Checks that IR is well formed, so that no later stage has to.
//!
//! - Every block ends in its only terminator, and nothing branches to the entry.
//! - Phis come first and have one entry for each predecessor.
//! - Operands have the number and the types that their operation needs, in constants too.
//! - Definitions dominate their uses.
//! - Intrinsics have their signatures, and constants where they need them.
//! - Initializers have their variable's type, and aliases lead to a definition.
//!
//! A call may disagree with its callee's type, as in LLVM, where that is undefined only if it runs.

mod dominance;
mod symbols;
mod typing;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use self::dominance::Dominance;
pub use self::symbols::verify_symbols;
use self::typing::{Operand, check_types};
pub use self::typing::{result_type, verify_constant};
use crate::{
    Block, Body, ConstKind, Diagnostic, FunctionPrinter, Header, Inst, Intrinsic, Metadata, Module, Op,
    Place, SourceMap, Type, Value,
};

/// The first fault of a module.
pub fn verify(module: &Module) -> Result<(), Diagnostic> {
    verify_symbols(module)?;
    for function in module.functions.values() {
        let Some(body) = &function.body else { continue };
        verify_function(&function.header, body, function.source.as_deref())?;
        for (_, constant) in body.constants() {
            symbols::check_references(module, constant)
                .map_err(|message| symbols::fault(&function.header.symbol, message))?;
        }
    }
    Ok(())
}

/// The first fault of a body, which need not be sealed. `source` gives names for the message.
pub fn verify_function(header: &Header, body: &Body, source: Option<&SourceMap>) -> Result<(), Diagnostic> {
    if body.block_count() == 0 {
        return Err(symbols::fault(&header.symbol, "a function's body needs at least one block"));
    }
    if !body.params().map(|param| body.ty(param)).eq(header.params.iter().copied()) {
        return Err(symbols::fault(&header.symbol, "the body's parameters differ from the header's"));
    }
    let mut verifier = Verifier {
        header,
        body,
        source,
        ranks: vec![0; body.inst_limit()],
        marks: vec![0; body.block_limit()],
        mark: 0,
        checked_constants: vec![false; body.constants().len()],
        operands: Vec::new(),
    };
    body.blocks().try_for_each(|block| verifier.check_layout(block))?;
    let dominance = Dominance::new(body);
    for inst in body.all_insts() {
        verifier
            .check_operands(inst, &dominance)
            .and_then(|()| verifier.check_inst(inst))
            .map_err(|message| verifier.fault(inst, message))?;
    }
    Ok(())
}

struct Verifier<'a> {
    header: &'a Header,
    body: &'a Body,
    source: Option<&'a SourceMap>,
    /// Each instruction's position in its block.
    ranks: Vec<u32>,
    /// Sets of blocks, told apart by `mark`, so that they need no clearing.
    marks: Vec<u32>,
    mark: u32,
    checked_constants: Vec<bool>,
    operands: Vec<Operand<'a>>,
}

impl<'a> Verifier<'a> {
    fn fault(&self, inst: Inst, message: String) -> Diagnostic {
        Diagnostic::new(Place::Inst(self.header.name().clone(), self.body.origin(inst)), message)
    }

    fn value_name(&self, value: impl Into<Value>) -> String {
        format!("`{}`", FunctionPrinter::new(self.header, self.body, self.source).value(value.into()))
    }

    fn block_name(&self, block: Block) -> String {
        format!("`{}`", FunctionPrinter::new(self.header, self.body, self.source).block(block))
    }

    fn check_layout(&mut self, block: Block) -> Result<(), Diagnostic> {
        let body = self.body;
        let Some(last) = body.last_inst(block) else {
            return Err(symbols::fault(
                &self.header.symbol,
                format!("block {} is empty", self.block_name(block)),
            ));
        };
        let mut past_phis = false;
        for (rank, inst) in body.insts(block).enumerate() {
            self.ranks[inst.index()] = rank as u32;
            let op = body.op(inst);
            let complaint = match op {
                Op::Phi if past_phis => "has a phi after another instruction",
                _ if op.is_terminator() && inst != last => "goes on after its terminator",
                _ if !op.is_terminator() && inst == last => "does not end in a terminator",
                _ if inst != last => "",
                _ if body.succs(block).contains(&body.entry()) => "branches to the entry block",
                _ if body.succs(block).iter().any(|&succ| body.is_block_removed(succ)) => {
                    "branches to a removed block"
                }
                _ => "",
            };
            if !complaint.is_empty() {
                return Err(self.fault(inst, format!("block {} {complaint}", self.block_name(block))));
            }
            past_phis |= op != Op::Phi;
        }
        Ok(())
    }

    /// Checks where the operands come from, and gathers their types.
    fn check_operands(&mut self, inst: Inst, dominance: &Dominance) -> Result<(), String> {
        let body = self.body;
        let (block, is_phi) = (body.block_of(inst), body.op(inst) == Op::Phi);
        self.operands.clear();
        for (index, &value) in body.operands(inst).iter().enumerate() {
            let constant = body.as_constant(value);
            self.operands.push(Operand { ty: body.ty(value), constant });
            if let (crate::ValueKind::Const(number), Some(constant)) = (value.kind(), constant) {
                let is_callee = body.op(inst) == Op::Call && index == body.args(inst).len();
                if matches!(constant.kind, ConstKind::Asm(_)) && !is_callee {
                    return Err("inline assembly can only be called".into());
                }
                if !std::mem::replace(&mut self.checked_constants[number], true) {
                    verify_constant(constant)?;
                }
            }
            let Some(def) = value.as_inst() else { continue };
            if body.is_removed(def) {
                return Err(format!("operand {index} of `{}` was removed", body.op(inst).keyword()));
            }
            let dominated = match body.block_of(def) {
                home if is_phi => dominance.dominates(home, body.block_operands(inst)[index]),
                home if home == block => {
                    self.ranks[def.index()] < self.ranks[inst.index()] || !dominance.is_reachable(block)
                }
                home => dominance.dominates(home, block),
            };
            if !dominated {
                return Err(format!(
                    "{} does not dominate this use: some path gets here without defining it",
                    self.value_name(def)
                ));
            }
        }
        Ok(())
    }

    fn check_inst(&mut self, inst: Inst) -> Result<(), String> {
        let (op, ty) = (self.body.op(inst), self.body.ty(inst));
        if matches!(op, Op::Call | Op::Intrinsic(_)) {
            symbols::check_attrs(
                &self.body.call_site(inst).attrs,
                ty,
                self.operands.iter().map(|operand| operand.ty),
            )?;
        }
        if let Some(bounds) = self.body.attachments(inst).get("range").map(Metadata::operands) {
            let is_bound = |bound: &Metadata| {
                bound.as_constant().is_some_and(|bound| bound.ty == ty.scalar() && bound.ty.is_int())
            };
            if bounds.is_empty() || !bounds.len().is_multiple_of(2) || !bounds.iter().all(is_bound) {
                return Err(format!("`!range` must hold pairs of integers of type `{}`", ty.scalar()));
            }
        }
        match op {
            Op::Intrinsic(intrinsic) => return self.check_intrinsic(inst, intrinsic),
            Op::Phi => self.check_phi(inst)?,
            Op::Ret => {
                let returned = self.operands.first().map_or(Type::VOID, |operand| operand.ty);
                if returned != self.header.ret {
                    return Err(format!(
                        "this returns `{returned}`, but the function's result is `{}`",
                        self.header.ret
                    ));
                }
            }
            Op::Switch => {
                let mut seen = FxHashSet::default();
                if let Some(&case) = self.body.operands(inst).iter().skip(1).find(|&&case| !seen.insert(case))
                {
                    return Err(format!("`switch` has the case {} twice", self.value_name(case)));
                }
            }
            _ => {}
        }
        check_types(op, ty, &self.operands)
    }

    fn check_phi(&mut self, phi: Inst) -> Result<(), String> {
        let preds = self.body.preds(self.body.block_of(phi));
        self.mark += 2;
        let (expected, seen) = (self.mark - 1, self.mark);
        preds.iter().for_each(|pred| self.marks[pred.index()] = expected);
        for &block in self.body.block_operands(phi) {
            let mark = std::mem::replace(&mut self.marks[block.index()], seen);
            if mark != expected {
                let reason = if mark == seen { " twice" } else { ", which is not a predecessor" };
                return Err(format!(
                    "phi {} has an entry for {}{reason}",
                    self.value_name(phi),
                    self.block_name(block)
                ));
            }
        }
        match preds.iter().find(|pred| self.marks[pred.index()] != seen) {
            Some(&pred) => Err(format!(
                "phi {} has no entry for its predecessor {}",
                self.value_name(phi),
                self.block_name(pred)
            )),
            None => Ok(()),
        }
    }

    fn check_intrinsic(&self, inst: Inst, intrinsic: Intrinsic) -> Result<(), String> {
        let args = &self.operands[..self.body.plain_args(inst).len()];
        let (name, ret) = (intrinsic.name(), self.body.ty(inst));
        let params: smallvec::SmallVec<[Type; 12]> = args.iter().map(|arg| arg.ty).collect();
        if !intrinsic.accepts(ret, &params) {
            return Err(format!(
                "`llvm.{name}` cannot have the type `{}`",
                Type::function(ret, &params, false)
            ));
        }
        for (index, arg) in args.iter().enumerate() {
            let is_number = matches!(
                arg.constant.map(|constant| &constant.kind),
                Some(ConstKind::Int(_) | ConstKind::Float(_))
            );
            if intrinsic.is_immediate(index) && !is_number {
                return Err(format!("argument {} of `llvm.{name}` must be a constant", index + 1));
            }
        }
        Ok(())
    }
}
