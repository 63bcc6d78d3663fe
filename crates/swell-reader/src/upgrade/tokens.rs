//! Convergence tokens. They are dropped, since lanes meet again as early as they can, which is what tokens nearly
//! always ask for. The exception is refused: an operation after a loop that wants only the lanes of one iteration.

use rustc_hash::FxHashSet;
use swell_ir::{Block, Body, Value};

pub(crate) const CONVERGENCE_BUNDLE: &str = "convergencectrl";
pub(crate) const STRAY_TOKEN: &str = "a convergence token that is used outside its loop";

#[derive(Default)]
pub(crate) struct Tokens {
    /// A stand-in for each token, and the block that makes it.
    pub made: Vec<(Value, Block)>,
    pub uses: Vec<TokenUse>,
}

pub(crate) struct TokenUse {
    pub token: Value,
    pub block: Block,
    /// In the input.
    pub offset: u32,
}

impl Tokens {
    /// The offset of a use outside the loop whose header makes its token.
    pub fn stray_use(&self, body: &Body) -> Option<u32> {
        self.made.iter().filter(|&&(_, header)| body.preds(header).len() > 1).find_map(|&(token, header)| {
            let outside = reached(vec![body.entry()], header, |block| body.succs(block));
            let latches: Vec<Block> =
                body.preds(header).iter().copied().filter(|pred| !outside.contains(pred)).collect();
            if latches.is_empty() {
                return None;
            }
            let inside = reached(latches, header, |block| body.preds(block));
            let stray = self
                .uses
                .iter()
                .find(|it| it.token == token && it.block != header && !inside.contains(&it.block));
            stray.map(|it| it.offset)
        })
    }
}

/// The blocks that `next` leads to from `work`, short of `end`.
fn reached<'a>(mut work: Vec<Block>, end: Block, next: impl Fn(Block) -> &'a [Block]) -> FxHashSet<Block> {
    let mut seen = FxHashSet::default();
    while let Some(block) = work.pop() {
        if block != end && seen.insert(block) {
            work.extend(next(block));
        }
    }
    seen
}
