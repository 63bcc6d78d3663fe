//! Keeps the work on each function beyond the life of a process.
//!
//! A unit of work is one function, or one cycle of functions, in one stage or in code generation. Its key
//! covers all that the result depends on and nothing of the file that it stands in, so files share what they
//! have in common.

mod entry;
mod key;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use swell_engine::{Archive, Product};
use swell_ir::{content_hash, with_sharing};
use swell_pass::{Export, Node, Pipeline, Unit};

use self::key::Digests;

/// Names this build of swell: a hash of the compiler's sources and of the version of Rust.
pub const COMPILER: &str = env!("SWELL_COMPILER");

/// A stage's result is stored if its instructions times its passes are this many. Less work is done again
/// faster than it is fetched.
const MIN_STORED_WORK: usize = 1500;
/// Long stages mostly repeat passes, which then find little to do.
const MAX_COUNTED_PASSES: usize = 30;

/// A BLAKE3 hash. It is equal in all processes and on all machines that run the same [`COMPILER`].
pub type Key = [u8; 32];

/// Bytes by key. Any thread may call it. It may forget or refuse entries, and a damaged one counts as missing.
pub trait Store: Send + Sync {
    fn get(&self, key: &Key) -> Option<Vec<u8>>;
    fn put(&self, key: &Key, bytes: Vec<u8>);
}

/// A store as the engine uses it.
pub struct Stored {
    store: Arc<dyn Store>,
    pipeline: Arc<Pipeline>,
    settings: Key,
    digests: Digests,
}

impl Stored {
    /// `settings` must spell out all options that a unit's result depends on, the pipeline too.
    pub fn new(store: Arc<dyn Store>, pipeline: Arc<Pipeline>, settings: &impl Serialize) -> Stored {
        Stored { store, pipeline, settings: key::digest(&(COMPILER, settings)), digests: Digests::default() }
    }

    fn is_worth_storing(&self, step: usize, unit: &Unit, callees: &[Export]) -> bool {
        let stage = self.pipeline.stage(step);
        let inlinable = callees.iter().flat_map(|callee| &callee.finished).map(|it| &it.function);
        let size: usize =
            unit.members.iter().chain(inlinable).flat_map(|it| &it.body).map(|it| it.inst_count()).sum();
        let passes = pass_count(&stage.nodes).min(MAX_COUNTED_PASSES);
        passes > 2 && !stage.defers(unit) && size * passes >= MIN_STORED_WORK
    }
}

impl Archive for Stored {
    fn recall_or(
        &self,
        step: Option<usize>,
        unit: &Unit,
        callees: &[Export],
        work: &dyn Fn() -> Product,
    ) -> Product {
        if step.is_some_and(|step| !self.is_worth_storing(step, unit, callees)) {
            return work();
        }
        let env = unit.env_with(callees);
        let key = key::digest(&(self.settings, step, self.digests.of_unit(&unit.members, &env)));
        let stored = self.store.get(&key);
        let recalled =
            stored.and_then(|bytes| entry::read(checked(&key, &bytes)?, unit, &env, &self.digests));
        recalled.unwrap_or_else(|| {
            let product = work();
            if let Some(mut bytes) = entry::write(&product, unit, &self.digests) {
                bytes.extend(checksum(&key, &bytes));
                self.store.put(&key, bytes);
            }
            product
        })
    }

    fn start_run(&self) {
        self.digests.clear();
    }
}

fn pass_count(nodes: &[Node]) -> usize {
    let count = |node: &Node| match node {
        Node::Pass(_) => 1,
        Node::Functions(nodes) | Node::Loops(_, nodes) | Node::Regions(nodes) | Node::Devirt(_, nodes) => {
            pass_count(nodes)
        }
    };
    nodes.iter().map(count).sum()
}

fn checksum(key: &Key, bytes: &[u8]) -> [u8; 16] {
    content_hash(&(key, bytes)).to_le_bytes()
}

fn checked<'a>(key: &Key, stored: &'a [u8]) -> Option<&'a [u8]> {
    let (bytes, sum) = stored.split_last_chunk()?;
    (*sum == checksum(key, bytes)).then_some(bytes)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    with_sharing(|| postcard::to_extend(value, Vec::new())).expect("IR has a serial form")
}

fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    with_sharing(|| postcard::from_bytes(bytes)).ok()
}
