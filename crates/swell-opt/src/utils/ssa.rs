//! Restores SSA form for a value that has been given several definitions.
//!
//! A request walks back from its block to the definitions, takes a phi to be needed at every join on
//! the way, and drops those that merge only one value before any is made. It needs no dominator
//! tree, and takes time in proportion to the blocks through which the value is live.

use rustc_hash::FxHashMap;
use swell_ir::{Block, Body, Inst, Op, Type, Use, Value};

/// Give all definitions first. A path without one yields poison.
pub struct SsaUpdater {
    ty: Type,
    at_end: FxHashMap<Block, Value>,
    at_start: FxHashMap<Block, Value>,
    /// The phis made so far.
    pub phis: Vec<Inst>,
}

/// What a block receives, while a request is being worked out.
#[derive(Clone, Copy, PartialEq)]
enum Reaching {
    Value(Value),
    /// Whatever this block of the request receives. Its own number means a phi.
    Start(usize),
}

impl SsaUpdater {
    pub fn new(ty: Type) -> SsaUpdater {
        SsaUpdater { ty, at_end: FxHashMap::default(), at_start: FxHashMap::default(), phis: Vec::new() }
    }

    /// Says what the value is at the end of `block`.
    pub fn define(&mut self, block: Block, value: Value) {
        self.at_end.insert(block, value);
    }

    pub fn value_at_end(&mut self, body: &mut Body, block: Block) -> Value {
        self.at_end.get(&block).copied().unwrap_or_else(|| self.value_at_start(body, block))
    }

    /// Any use but a phi's is taken to come before the definition in its own block.
    pub fn rewrite(&mut self, body: &mut Body, at: Use) {
        let block = body.use_block(at);
        let is_phi = body.op(at.inst) == Op::Phi;
        let value = if is_phi { self.value_at_end(body, block) } else { self.value_at_start(body, block) };
        body.set_operand(at.inst, at.index, value);
    }

    pub fn value_at_start(&mut self, body: &mut Body, block: Block) -> Value {
        if let Some(&value) = self.at_start.get(&block) {
            return value;
        }
        let (blocks, inputs) = self.walk_back(body, block);
        let mut reaching = drop_trivial_phis(&inputs, body.poison(self.ty));
        let needed: Vec<usize> = (0..blocks.len()).filter(|&n| reaching[n] == Reaching::Start(n)).collect();
        let first_phi = self.phis.len();
        for &number in &needed {
            let phi = body.add_phi(blocks[number], self.ty, &[]);
            reaching[number] = Reaching::Value(phi.into());
            self.phis.push(phi);
        }
        let mut value_of = |input| match resolve(&mut reaching, input) {
            Reaching::Value(value) => value,
            Reaching::Start(_) => unreachable!("every phi has been made"),
        };
        for (&number, &phi) in needed.iter().zip(&self.phis[first_phi..]) {
            for (index, &input) in inputs[number].iter().enumerate() {
                body.add_incoming(phi, body.preds(blocks[number])[index], value_of(input));
            }
        }
        self.at_start
            .extend(blocks.iter().enumerate().map(|(n, &block)| (block, value_of(Reaching::Start(n)))));
        self.at_start[&block]
    }

    /// The blocks whose incoming value is unknown, each with what its predecessors give it.
    fn walk_back(&self, body: &Body, first: Block) -> (Vec<Block>, Vec<Inputs>) {
        let (mut blocks, mut inputs) = (vec![first], Vec::new());
        let mut numbers = FxHashMap::from_iter([(first, 0)]);
        while let Some(&block) = blocks.get(inputs.len()) {
            let input = |pred: &Block| match self.at_end.get(pred).or_else(|| self.at_start.get(pred)) {
                Some(&value) => Reaching::Value(value),
                None => Reaching::Start(*numbers.entry(*pred).or_insert_with(|| {
                    blocks.push(*pred);
                    blocks.len() - 1
                })),
            };
            inputs.push(body.preds(block).iter().map(input).collect());
        }
        (blocks, inputs)
    }
}

type Inputs = smallvec::SmallVec<[Reaching; 2]>;

fn drop_trivial_phis(inputs: &[Inputs], poison: Value) -> Vec<Reaching> {
    let mut reaching: Vec<Reaching> = (0..inputs.len()).map(Reaching::Start).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for number in (0..inputs.len()).rev() {
            let own = Reaching::Start(number);
            if reaching[number] != own {
                continue;
            }
            let resolved = inputs[number].iter().map(|&input| resolve(&mut reaching, input));
            let mut others = resolved.filter(|&input| input != own);
            let first = others.next().unwrap_or(Reaching::Value(poison));
            if others.all(|other| other == first) {
                (reaching[number], changed) = (first, true);
            }
        }
    }
    reaching
}

fn resolve(reaching: &mut [Reaching], mut at: Reaching) -> Reaching {
    while let Reaching::Start(number) = at
        && reaching[number] != at
    {
        if let Reaching::Start(next) = reaching[number] {
            reaching[number] = reaching[next];
        }
        at = reaching[number];
    }
    at
}
