//! Which definition of a variable reaches a block, with phis made on demand, in either IR.
//!
//! A request walks back from its block to the definitions, takes a phi to be needed at every join on
//! the way, and drops those that merge only one value before any is made. It needs no dominator
//! tree, and takes time in proportion to the blocks through which the value is live.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_ir::Block;

/// The function that the phis go into.
pub trait PhiBuilder<V> {
    fn preds(&self, block: Block) -> &[Block];
    /// What a block receives that no definition reaches.
    fn undefined(&mut self, block: Block) -> V;
    fn new_phi(&mut self, block: Block) -> V;
    /// Gives a new phi a value for each of [`PhiBuilder::preds`].
    fn fill_phi(&mut self, phi: V, block: Block, values: &[V]);
}

/// Give all definitions before the first request.
pub struct Definitions<V> {
    at_end: FxHashMap<Block, V>,
    at_start: FxHashMap<Block, V>,
}

/// What a block receives, while a request is being worked out.
#[derive(Clone, Copy, PartialEq)]
enum Reaching<V> {
    Value(V),
    /// Whatever this block of the request receives. Its own number means a phi.
    Start(usize),
}

type Inputs<V> = SmallVec<[Reaching<V>; 2]>;

impl<V> Default for Definitions<V> {
    fn default() -> Self {
        Definitions { at_end: FxHashMap::default(), at_start: FxHashMap::default() }
    }
}

impl<V: Copy + Eq> Definitions<V> {
    /// Says what the value is at the end of `block`.
    pub fn define(&mut self, block: Block, value: V) {
        self.at_end.insert(block, value);
    }

    pub fn at_end(&mut self, builder: &mut impl PhiBuilder<V>, block: Block) -> V {
        self.at_end.get(&block).copied().unwrap_or_else(|| self.at_start(builder, block))
    }

    pub fn at_start(&mut self, builder: &mut impl PhiBuilder<V>, block: Block) -> V {
        if let Some(&value) = self.at_start.get(&block) {
            return value;
        }
        let (blocks, inputs) = self.walk_back(builder, block);
        let mut reaching = drop_trivial_phis(&inputs, |number| builder.undefined(blocks[number]));
        let needed: Vec<usize> = (0..blocks.len()).filter(|&n| reaching[n] == Reaching::Start(n)).collect();
        needed.iter().for_each(|&number| reaching[number] = Reaching::Value(builder.new_phi(blocks[number])));
        let mut value_of = |input| match resolve(&mut reaching, input) {
            Reaching::Value(value) => value,
            Reaching::Start(_) => unreachable!("every phi has been made"),
        };
        for number in needed {
            let values: SmallVec<[V; 2]> = inputs[number].iter().map(|&input| value_of(input)).collect();
            builder.fill_phi(value_of(Reaching::Start(number)), blocks[number], &values);
        }
        self.at_start
            .extend(blocks.iter().enumerate().map(|(n, &block)| (block, value_of(Reaching::Start(n)))));
        self.at_start[&block]
    }

    /// The blocks whose incoming value is unknown, each with what its predecessors give it.
    fn walk_back(&self, builder: &impl PhiBuilder<V>, first: Block) -> (Vec<Block>, Vec<Inputs<V>>) {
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
            inputs.push(builder.preds(block).iter().map(input).collect());
        }
        (blocks, inputs)
    }
}

fn drop_trivial_phis<V: Copy + Eq>(
    inputs: &[Inputs<V>],
    mut undefined: impl FnMut(usize) -> V,
) -> Vec<Reaching<V>> {
    let mut reaching: Vec<_> = (0..inputs.len()).map(Reaching::Start).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for number in (0..inputs.len()).rev() {
            let own = Reaching::Start(number);
            if reaching[number] != own {
                continue;
            }
            let resolved = inputs[number].iter().map(|&input| resolve(&mut reaching, input));
            let mut others = resolved.filter(|&input| input != own);
            let first = others.next().unwrap_or_else(|| Reaching::Value(undefined(number)));
            if others.all(|other| other == first) {
                (reaching[number], changed) = (first, true);
            }
        }
    }
    reaching
}

fn resolve<V: Copy + Eq>(reaching: &mut [Reaching<V>], mut at: Reaching<V>) -> Reaching<V> {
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
