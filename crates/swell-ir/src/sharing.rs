//! Serde for the values that IR shares: names, types, attributes, metadata and locations.
//!
//! Each is written in full where it first occurs and as a number after that, so what is read back shares
//! as much as what was written. The form holds only for one build of swell.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Hashed;

/// Runs one serialization or deserialization of IR.
pub fn with_sharing<T>(work: impl FnOnce() -> T) -> T {
    let outer = SEEN.replace(Some(Seen::default()));
    let result = work();
    SEEN.set(outer);
    result
}

/// Serde passes no context down, so the shared values of the running call are kept by thread.
#[derive(Default)]
struct Seen {
    written: FxHashMap<(TypeId, u128), usize>,
    read: Vec<Box<dyn Any>>,
}

thread_local! {
    static SEEN: RefCell<Option<Seen>> = const { RefCell::new(None) };
}

fn seen<T>(work: impl FnOnce(&mut Seen) -> T) -> T {
    SEEN.with_borrow_mut(|seen| work(seen.as_mut().expect("IR is serialized within `with_sharing`")))
}

#[derive(Serialize, Deserialize)]
enum Mention<T> {
    First(T),
    Again(usize),
}

/// Writes a `Shared` by its `content`. Those with equal `identity` are one.
pub(crate) fn write<Shared: Any, Content: Serialize, S: Serializer>(
    identity: u128,
    content: impl FnOnce() -> Content,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let key = (TypeId::of::<Shared>(), identity);
    if let Some(number) = seen(|seen| seen.written.get(&key).copied()) {
        return Mention::<()>::Again(number).serialize(serializer);
    }
    let done = Mention::First(content()).serialize(serializer)?;
    seen(|seen| seen.written.insert(key, seen.written.len()));
    Ok(done)
}

pub(crate) fn read<'de, Shared: Any + Clone, Content: DeserializeOwned, D: Deserializer<'de>>(
    make: impl FnOnce(Content) -> Shared,
    deserializer: D,
) -> Result<Shared, D::Error> {
    match Mention::deserialize(deserializer)? {
        Mention::First(content) => {
            let shared = make(content);
            seen(|seen| seen.read.push(Box::new(shared.clone())));
            Ok(shared)
        }
        Mention::Again(number) => seen(|seen| seen.read.get(number)?.downcast_ref().cloned())
            .ok_or_else(|| D::Error::custom("a shared value is mentioned before it is given")),
    }
}

impl<T: Serialize + 'static> Serialize for Hashed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write::<Self, _, S>(self.content_hash(), || (self.content_hash().to_le_bytes(), &**self), serializer)
    }
}

impl<'de, T: DeserializeOwned + 'static> Deserialize<'de> for Hashed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read(|(hash, value)| Hashed::with_hash(u128::from_le_bytes(hash), value), deserializer)
    }
}

/// For `#[serde(with = "ByAddress")]` on a field that holds `Arc`s.
pub(crate) trait ByAddress: Sized {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

#[derive(Serialize)]
#[serde(transparent)]
struct Lent<'a, T: ByAddress>(#[serde(serialize_with = "T::serialize")] &'a T);

#[derive(Deserialize)]
#[serde(transparent)]
struct Owned<T: ByAddress>(#[serde(deserialize_with = "T::deserialize")] T);

impl<T: Serialize + DeserializeOwned + 'static> ByAddress for Arc<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write::<Self, _, S>(Arc::as_ptr(self).addr() as u128, || &**self, serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read(Arc::new, deserializer)
    }
}

impl ByAddress for Arc<[u64]> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(<Vec<u64> as Deserialize>::deserialize(deserializer)?.into())
    }
}

impl<T: ByAddress> ByAddress for Option<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Serialize::serialize(&self.as_ref().map(Lent), serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(<Option<Owned<T>> as Deserialize>::deserialize(deserializer)?.map(|owned| owned.0))
    }
}

impl<T: ByAddress> ByAddress for Vec<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Lent))
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = <Vec<Owned<T>> as Deserialize>::deserialize(deserializer)?;
        Ok(all.into_iter().map(|owned| owned.0).collect())
    }
}

/// Gives sets of flags the form of their bits.
#[macro_export]
macro_rules! serialize_as_bits {
    ($($flags:ty),*) => {$(
        impl serde::Serialize for $flags {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&self.bits(), serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $flags {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                serde::Deserialize::deserialize(deserializer).map(Self::from_bits_retain)
            }
        }
    )*};
}

serialize_as_bits!(crate::Attr, crate::Flags, crate::MemoryEffects);
