//! Shared immutable values that compare by a hash of their content.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

/// A shared value whose clone, comparison and hash take constant time.
pub struct Hashed<T>(Arc<(u128, T)>);

impl<T: Hash> Hashed<T> {
    pub fn new(value: T) -> Self {
        Self::with_hash(content_hash(&value), value)
    }
}

impl<T: Hash + Clone> Hashed<T> {
    /// A changed copy.
    pub fn edited(&self, edit: impl FnOnce(&mut T)) -> Self {
        let mut value = T::clone(self);
        edit(&mut value);
        Self::new(value)
    }
}

impl<T> Hashed<T> {
    /// `hash` must cover everything that a reader of `value` can observe.
    pub fn with_hash(hash: u128, value: T) -> Self {
        Self(Arc::new((hash, value)))
    }

    pub fn content_hash(&self) -> u128 {
        self.0.0
    }
}

impl<T> Clone for Hashed<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Hashed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.1
    }
}

impl<T> PartialEq for Hashed<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.content_hash() == other.content_hash()
    }
}

impl<T> Eq for Hashed<T> {}

impl<T> Hash for Hashed<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.content_hash());
    }
}

impl<T: Hash + Default> Default for Hashed<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: fmt::Debug> fmt::Debug for Hashed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

/// A hash that is the same in every run of one build of swell. It is quick, but not cryptographic.
pub fn content_hash<T: Hash + ?Sized>(value: &T) -> u128 {
    let mut hasher = ContentHasher::default();
    value.hash(&mut hasher);
    hasher.finish_wide()
}

const BUFFER_BYTES: usize = 512;

/// Gathers bytes and hashes many at once, which is faster than streaming small pieces. A full buffer
/// starts over with its own hash.
pub struct ContentHasher {
    buffer: [u8; BUFFER_BYTES],
    len: usize,
}

impl Default for ContentHasher {
    fn default() -> Self {
        ContentHasher { buffer: [0; BUFFER_BYTES], len: 0 }
    }
}

impl ContentHasher {
    pub fn finish_wide(&self) -> u128 {
        xxh3_128(&self.buffer[..self.len])
    }

    #[cold]
    fn overflow(&mut self, bytes: &[u8]) {
        let hashes = [self.finish_wide(), xxh3_128(bytes)];
        self.len = 0;
        hashes.into_iter().for_each(|hash| self.write_u128(hash));
    }
}

impl Hasher for ContentHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        match self.buffer.get_mut(self.len..self.len + bytes.len()) {
            Some(room) => {
                room.copy_from_slice(bytes);
                self.len += bytes.len();
            }
            None => self.overflow(bytes),
        }
    }

    fn finish(&self) -> u64 {
        self.finish_wide() as u64
    }
}
