//! Restores SSA form for a value that has been given several definitions.

use swell_analysis::{Definitions, PhiBuilder};
use swell_ir::{Block, Body, Inst, Op, Type, Use, Value};

/// Give all definitions first. A path without one yields poison.
pub struct SsaUpdater {
    ty: Type,
    definitions: Definitions<Value>,
    /// The phis made so far.
    pub phis: Vec<Inst>,
}

impl SsaUpdater {
    pub fn new(ty: Type) -> SsaUpdater {
        SsaUpdater { ty, definitions: Definitions::default(), phis: Vec::new() }
    }

    /// Says what the value is at the end of `block`.
    pub fn define(&mut self, block: Block, value: Value) {
        self.definitions.define(block, value);
    }

    pub fn value_at_end(&mut self, body: &mut Body, block: Block) -> Value {
        self.definitions.at_end(&mut Phis { body, ty: self.ty, made: &mut self.phis }, block)
    }

    pub fn value_at_start(&mut self, body: &mut Body, block: Block) -> Value {
        self.definitions.at_start(&mut Phis { body, ty: self.ty, made: &mut self.phis }, block)
    }

    /// Any use but a phi's is taken to come before the definition in its own block.
    pub fn rewrite(&mut self, body: &mut Body, at: Use) {
        let block = body.use_block(at);
        let is_phi = body.op(at.inst) == Op::Phi;
        let value = if is_phi { self.value_at_end(body, block) } else { self.value_at_start(body, block) };
        body.set_operand(at.inst, at.index, value);
    }
}

struct Phis<'a> {
    body: &'a mut Body,
    ty: Type,
    made: &'a mut Vec<Inst>,
}

impl PhiBuilder<Value> for Phis<'_> {
    fn preds(&self, block: Block) -> &[Block] {
        self.body.preds(block)
    }

    fn undefined(&mut self, _: Block) -> Value {
        self.body.poison(self.ty)
    }

    fn new_phi(&mut self, block: Block) -> Value {
        let phi = self.body.add_phi(block, self.ty, &[]);
        self.made.push(phi);
        phi.into()
    }

    fn fill_phi(&mut self, phi: Value, block: Block, values: &[Value]) {
        let phi = phi.as_inst().expect("a phi is an instruction");
        for (index, &value) in values.iter().enumerate() {
            self.body.add_incoming(phi, self.body.preds(block)[index], value);
        }
    }
}
