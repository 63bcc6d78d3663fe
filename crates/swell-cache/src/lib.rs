//! The cache on disk: bytes by key, for many processes at once, within a bound on its size.
//!
//! Nothing here fails a build. What cannot be read counts as missing, and what cannot be written is dropped.
//! Each entry has a checksum over its key and bytes, so damage that SQLite does not notice is a miss too.
//!
//! Internal to swell: this API may change in any release.

mod database;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use crate::database::{Batch, Database};

/// Entries wait for [`Cache::flush`] until they come to this much.
const MAX_PENDING_BYTES: usize = 32 << 20;
/// A process that holds a turn for longer may have been suspended.
const TURN_PATIENCE: Duration = Duration::from_secs(60);

/// A BLAKE3 hash.
pub type Key = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// What clang's front end made of a file.
    FrontEnd,
    Headers,
    DeviceCode,
    HostCode,
    Function,
    /// What the others depend on.
    Record,
}

impl Kind {
    pub const ALL: [(Kind, &str); 6] = [
        (Kind::FrontEnd, "front end results"),
        (Kind::Headers, "precompiled headers"),
        (Kind::DeviceCode, "device code"),
        (Kind::HostCode, "host objects"),
        (Kind::Function, "work on functions"),
        (Kind::Record, "records"),
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub entries: u64,
    pub bytes: u64,
    pub hits: u64,
    pub stores: u64,
}

pub struct Cache {
    folder: PathBuf,
    limit_bytes: u64,
    state: Mutex<State>,
}

struct State {
    /// `None` once it has been found damaged, and could not be made anew.
    database: Option<Database>,
    pending: Batch,
}

pub fn digest(bytes: &[u8]) -> Key {
    blake3::hash(bytes).into()
}

pub fn key(value: &impl Serialize) -> Key {
    digest(&encode(value))
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("what is cached has a serial form")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

impl Cache {
    /// Makes the folder if need be.
    pub fn open(folder: &Path, limit_bytes: u64) -> io::Result<Cache> {
        // Passing this limit kills a process. The log can grow as large as the database.
        let largest_file = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
        if largest_file.is_some_and(|bytes| bytes / 2 < limit_bytes) {
            return Err(io::Error::other("the limit on the size of files is too low for it"));
        }
        let state = State { database: Some(Database::open(folder)?), pending: Batch::default() };
        Ok(Cache { folder: std::path::absolute(folder)?, limit_bytes, state: Mutex::new(state) })
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(kind, key, &mut bytes).map(|()| bytes)
    }

    /// As [`Cache::get`], for what is too large to hold. After a miss, what was written is of no use.
    pub fn copy(&self, kind: Kind, key: &Key, to: &mut impl Write) -> Option<()> {
        let (mut state, mut hasher, mut is_written) = (self.state(), hasher(key), true);
        let take = |piece: &[u8]| {
            hasher.update(piece);
            is_written = is_written && to.write_all(piece).is_ok();
        };
        let checksum = self.attempt(&mut state.database, |database| database.read(key, take))??;
        if checksum != hasher.digest128().to_le_bytes() {
            self.attempt(&mut state.database, |database| database.remove(key));
            return None;
        }
        state.pending.hits.push((kind, *key));
        is_written.then_some(())
    }

    /// Reads none of it, so it may yet turn out damaged.
    pub fn has(&self, key: &Key) -> bool {
        self.attempt(&mut self.state().database, |database| database.has(key)) == Some(true)
    }

    pub fn get_value<T: DeserializeOwned>(&self, kind: Kind, key: &Key) -> Option<T> {
        decode(&self.get(kind, key)?)
    }

    /// It can be read after the next [`Cache::flush`].
    pub fn put(&self, kind: Kind, key: &Key, bytes: Vec<u8>) {
        if bytes.len() as u64 > self.limit_bytes / 2 {
            return;
        }
        let mut hasher = hasher(key);
        hasher.update(&bytes);
        let (checksum, mut state) = (hasher.digest128().to_le_bytes(), self.state());
        state.pending.bytes += bytes.len();
        state.pending.entries.push(database::Entry { kind, key: *key, checksum, bytes });
        if state.pending.bytes > MAX_PENDING_BYTES {
            drop(state);
            self.flush();
        }
    }

    /// Stores bytes under their own digest, and gives that.
    pub fn put_content(&self, kind: Kind, bytes: Vec<u8>) -> Key {
        let key = digest(&bytes);
        self.put(kind, &key, bytes);
        key
    }

    /// Writes the new entries, notes which were used, and drops the least recently used beyond the limit.
    pub fn flush(&self) {
        let mut state = self.state();
        let batch = std::mem::take(&mut state.pending);
        if !batch.entries.is_empty() || !batch.hits.is_empty() {
            self.attempt(&mut state.database, |database| database.write(&batch, self.limit_bytes));
        }
    }

    /// Waits until no other process or thread is making the entry, so that a parallel build makes it once.
    /// The turn ends when the file is closed.
    pub fn take_turn(&self, key: &Key) -> Option<File> {
        let path = self.folder.join(format!("turn-{:02x}", key[0] % 64));
        let file = File::options().create(true).append(true).mode(0o600).open(path).ok()?;
        let start = Instant::now();
        while matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock))
            && start.elapsed() < TURN_PATIENCE
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(file)
    }

    pub fn usage(&self, kind: Kind) -> Option<Usage> {
        self.attempt(&mut self.state().database, |database| database.usage(kind))
    }

    /// Other processes may go on using it meanwhile.
    pub fn clear(&self) -> io::Result<()> {
        let mut state = self.state();
        match state.database.as_mut().map(Database::clear) {
            Some(Err(error)) if !database::is_damage(&error) => return Err(io::Error::other(error)),
            Some(Ok(())) => {}
            _ => state.database = Some(Database::renew(&self.folder, state.database.take())?),
        }
        Ok(())
    }

    fn attempt<T>(
        &self,
        database: &mut Option<Database>,
        work: impl FnOnce(&mut Database) -> rusqlite::Result<T>,
    ) -> Option<T> {
        let result = work(database.as_mut()?);
        if result.as_ref().is_err_and(database::is_damage) {
            *database = Database::renew(&self.folder, database.take()).ok();
        }
        result.ok()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.flush();
    }
}

/// For the checksum of an entry.
fn hasher(key: &Key) -> Xxh3 {
    let mut hasher = Xxh3::new();
    hasher.update(key);
    hasher
}
