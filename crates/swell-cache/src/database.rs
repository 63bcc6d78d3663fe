//! The SQLite database that holds the entries. Its transactions keep it whole when a process is killed.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, ErrorCode, MAIN_DB, OptionalExtension, Result, Row, TransactionBehavior, params};

use crate::{Key, Kind, Usage};

/// A new layout takes a new name.
const FILE: &str = "cache-1.sqlite";
/// How long to wait for another process's write.
const PATIENCE: Duration = Duration::from_secs(5);
const PIECE_BYTES: usize = 256 << 10;

/// Changing a row rewrites all of it, so the time of use is kept apart from the bytes.
const SCHEMA: &str = "
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, key BLOB UNIQUE, kind, size, used);
    CREATE INDEX IF NOT EXISTS by_use ON entries (used);
    CREATE TABLE IF NOT EXISTS contents (id INTEGER PRIMARY KEY, checksum, bytes);
    CREATE TRIGGER IF NOT EXISTS forget AFTER DELETE ON entries BEGIN DELETE FROM contents WHERE id = old.id; END;
    CREATE TABLE IF NOT EXISTS counts (kind INTEGER PRIMARY KEY, hits, stores);
    PRAGMA user_version = 1;
    COMMIT;";

pub struct Database(Connection);

pub struct Entry {
    pub kind: Kind,
    pub key: Key,
    pub checksum: [u8; 16],
    pub bytes: Vec<u8>,
}

/// What one transaction writes.
#[derive(Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    pub bytes: usize,
    pub hits: Vec<(Kind, Key)>,
}

/// As opposed to a full disk or a busy database, which pass.
pub fn is_damage(error: &rusqlite::Error) -> bool {
    use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
    error
        .sqlite_error_code()
        .is_none_or(|code| matches!(code, DatabaseCorrupt | NotADatabase | ConstraintViolation | Unknown))
}

impl Database {
    pub fn open(folder: &Path) -> io::Result<Database> {
        match Database::connect(folder)? {
            Err(error) if is_damage(&error) => Database::renew(folder, None),
            result => result.map_err(io::Error::other),
        }
    }

    /// Starts again with an empty one.
    pub fn renew(folder: &Path, old: Option<Database>) -> io::Result<Database> {
        drop(old);
        for suffix in ["", "-wal", "-shm"] {
            _ = fs::remove_file(folder.join(format!("{FILE}{suffix}")));
        }
        Database::connect(folder)?.map_err(io::Error::other)
    }

    fn connect(folder: &Path) -> io::Result<Result<Database>> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let path = std::path::absolute(folder.join(FILE))?;
        // SQLite gives its other files the same mode. Closing a file drops the process's locks on it, so an
        // existing one is not opened.
        let made = File::options().write(true).create_new(true).mode(0o600).open(&path).map(drop);
        let file = path.metadata().map_err(|error| made.err().unwrap_or(error))?;
        // Whoever can write it decides what code a build gives.
        if file.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        Ok(Connection::open(path).and_then(|connection| {
            connection.busy_timeout(PATIENCE)?;
            // What a power cut damages is found and dropped, so no write waits for the disk.
            connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_size_limit = 4194304;")?;
            if connection.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0))? != 1 {
                // Changing the journal's mode does not wait for other processes that are doing the same.
                let lock = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
                connection.execute_batch(SCHEMA)?;
                drop(lock);
            }
            Ok(Database(connection))
        }))
    }

    /// Hands over the bytes a piece at a time, and gives their checksum.
    pub fn read(&mut self, key: &Key, mut take: impl FnMut(&[u8])) -> Result<Option<[u8; 16]>> {
        let query = "SELECT id, checksum FROM entries JOIN contents USING (id) WHERE key = ?";
        // While the row is open, no other process's change is seen.
        let read = |row: &Row| {
            let blob = self.0.blob_open(MAIN_DB, c"contents", c"bytes", row.get(0)?, true)?;
            let mut buffer = vec![0; blob.len().min(PIECE_BYTES)];
            for start in (0..blob.len()).step_by(PIECE_BYTES) {
                let piece = &mut buffer[..PIECE_BYTES.min(blob.len() - start)];
                blob.read_at_exact(piece, start)?;
                take(piece);
            }
            row.get(1)
        };
        self.0.prepare_cached(query)?.query_row([key], read).optional()
    }

    pub fn has(&mut self, key: &Key) -> Result<bool> {
        self.0.prepare_cached("SELECT 1 FROM entries WHERE key = ?")?.exists([key])
    }

    pub fn remove(&mut self, key: &Key) -> Result<usize> {
        self.0.execute("DELETE FROM entries WHERE key = ?", [key])
    }

    pub fn write(&mut self, batch: &Batch, limit_bytes: u64) -> Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64;
        let db = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let count = "INSERT INTO counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET hits = hits + ?2, stores = stores + ?3";
        for (kind, key) in &batch.hits {
            db.prepare_cached("UPDATE entries SET used = ? WHERE key = ?")?.execute(params![now, key])?;
            db.prepare_cached(count)?.execute([*kind as i64, 1, 0])?;
        }
        for Entry { kind, key, checksum, bytes } in &batch.entries {
            db.prepare_cached("DELETE FROM entries WHERE key = ?")?.execute([key])?;
            let insert = "INSERT INTO entries (key, kind, size, used) VALUES (?, ?, ?, ?)";
            let id =
                db.prepare_cached(insert)?.insert(params![key, *kind as i64, bytes.len() as i64, now])?;
            db.prepare_cached("INSERT INTO contents VALUES (?, ?, ?)")?
                .execute(params![id, checksum, bytes])?;
            db.prepare_cached(count)?.execute([*kind as i64, 0, 1])?;
        }
        let size = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let evict = "DELETE FROM entries WHERE id = (SELECT id FROM entries ORDER BY used LIMIT 1)";
        while db.prepare_cached(size)?.query_row([], |row| row.get::<_, i64>(0))? as u64 > limit_bytes
            && db.prepare_cached(evict)?.execute([])? > 0
        {}
        db.commit()
    }

    pub fn usage(&mut self, kind: Kind) -> Result<Usage> {
        let pair = |query| {
            self.0.query_row(query, [kind as i64], |row| {
                Ok((row.get::<_, f64>(0)? as u64, row.get::<_, f64>(1)? as u64))
            })
        };
        let (entries, bytes) = pair("SELECT total(1), total(size) FROM entries WHERE kind = ?")?;
        let (hits, stores) = pair("SELECT total(hits), total(stores) FROM counts WHERE kind = ?")?;
        Ok(Usage { entries, bytes, hits, stores })
    }

    pub fn clear(&mut self) -> Result<()> {
        self.0.execute_batch(
            "BEGIN IMMEDIATE; DELETE FROM contents; DELETE FROM entries; DELETE FROM counts; COMMIT;",
        )
    }
}
