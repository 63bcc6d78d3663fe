//! Strong hashes of what a unit of work is given.

use std::any::TypeId;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use serde::Serialize;
use swell_ir::{Function, Hashed, Revision};
use swell_pass::{Env, Finished, Known};

use super::{Key, encode};

pub fn digest(value: &impl Serialize) -> Key {
    blake3::hash(&encode(value)).into()
}

/// Those of the values that many units share, by their types and their quick hashes.
#[derive(Default)]
pub struct Digests(DashMap<(TypeId, u128), Key, FxBuildHasher>);

impl Digests {
    pub fn clear(&self) {
        self.0.clear();
    }

    /// `env` has taken in the exports of the callees.
    pub fn of_unit(&self, members: &[Function], env: &Env) -> Key {
        let members: Vec<Key> = members.iter().map(|member| self.of_function(member)).collect();
        digest(&(members, self.of_env(env)))
    }

    /// It covers the symbol's name.
    pub fn of_known(&self, known: &Known) -> Key {
        match known {
            Known::Variable(variable) => self.of_shared(variable),
            Known::Function { header, finished: None } => self.of_shared(header),
            Known::Function { header, finished: Some(finished) } => {
                digest(&(self.of_shared(header), self.of_finished(finished)))
            }
        }
    }

    /// Spares encoding a body again, for the key of its next stage.
    pub fn note_body(&self, body: &Revision, encoded: &[u8]) {
        self.remembered::<Revision>(body.content_hash(), || blake3::hash(encoded).into());
    }

    fn of_function(&self, Function { header, body, source }: &Function) -> Key {
        let body =
            body.as_ref().map(|body| self.remembered::<Revision>(body.content_hash(), || digest(body)));
        digest(&(self.of_shared(header), body, source.as_deref()))
    }

    fn of_finished(&self, finished: &Hashed<Finished>) -> Key {
        let Finished { function, env, recursive } = &**finished;
        let compute = || digest(&(self.of_function(function), self.of_env(env), recursive));
        self.remembered::<Finished>(finished.content_hash(), compute)
    }

    fn of_env(&self, env: &Env) -> Vec<Key> {
        env.0.values().map(|known| self.of_known(known)).collect()
    }

    fn of_shared<T: Serialize + 'static>(&self, value: &Hashed<T>) -> Key {
        self.remembered::<T>(value.content_hash(), || digest(value))
    }

    fn remembered<T: 'static>(&self, hash: u128, compute: impl FnOnce() -> Key) -> Key {
        let identity = (TypeId::of::<T>(), hash);
        if let Some(known) = self.0.get(&identity) {
            return *known;
        }
        let key = compute();
        self.0.insert(identity, key);
        key
    }
}
