//! Tells whether a file has changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// It has the time of the inode's last change, which `touch`, `cp -p` and `tar` cannot set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: (u64, u64),
    size_bytes: u64,
    modified: (i64, i64),
    changed: Duration,
    pub is_folder: bool,
}

impl Stamp {
    /// Follows links.
    pub fn of(path: &Path) -> Option<Stamp> {
        path.metadata().ok().as_ref().map(Stamp::from)
    }

    pub fn is_same_file(&self, other: &Stamp) -> bool {
        self.inode == other.inode
    }

    /// Whether the last change may have come after `start`. Another could then follow and leave the stamp equal.
    pub fn may_be_after(&self, start: SystemTime) -> bool {
        // The kernel's clock for files advances in ticks, and some file systems keep only seconds.
        let tick = Duration::from_millis(if self.changed.subsec_nanos() == 0 { 2000 } else { 11 });
        let changed = UNIX_EPOCH + self.changed;
        // A time that is yet to come is from another machine's clock, and says nothing.
        changed + tick >= start && changed <= SystemTime::now() + Duration::from_secs(2)
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Stamp {
        Stamp {
            inode: (file.dev(), file.ino()),
            size_bytes: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32),
            is_folder: file.is_dir(),
        }
    }
}
