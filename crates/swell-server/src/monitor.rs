//! Notices when any of a set of paths changes.
//!
//! Stamps decide. The system's events only make them be compared at once, because events are lost when a folder
//! is made again or renamed, when a link on the way is changed, on network mounts, and past the limit of watches.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use crate::Stamp;
use crate::output::folder_of;

/// One save makes several changes. It is over when there has been none for this long.
const QUIET: Duration = Duration::from_millis(15);
const POLL: Duration = Duration::from_millis(500);

pub struct Monitor {
    /// The thread that compares it ends when this is dropped.
    snapshot: Arc<Mutex<Snapshot>>,
    changes: Receiver<()>,
    watcher: Option<RecommendedWatcher>,
    folders: HashMap<PathBuf, Stamp>,
}

#[derive(Default)]
struct Snapshot {
    /// `None` for a path at which there is nothing.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    /// A file may have changed between being read and being stamped.
    is_doubtful: bool,
}

impl Snapshot {
    fn take(paths: impl IntoIterator<Item = PathBuf>) -> Snapshot {
        let stamped = |path: PathBuf| {
            let stamp = Stamp::of(&path);
            (path, stamp)
        };
        Snapshot { stamps: paths.into_iter().map(stamped).collect(), is_doubtful: false }
    }

    fn again(&self) -> Snapshot {
        Snapshot::take(self.stamps.iter().map(|(path, _)| path.clone()))
    }

    /// What a folder holds does not count.
    fn is_current(&self) -> bool {
        !self.is_doubtful
            && self.stamps.iter().all(|(path, old)| match (old, Stamp::of(path)) {
                (Some(old), Some(new)) if old.is_folder && new.is_folder => true,
                (old, new) => *old == new,
            })
    }
}

impl Monitor {
    /// Another thread calls `on_change` as soon as it sees one.
    pub fn start(on_change: impl Fn() + Send + 'static) -> std::io::Result<Monitor> {
        let ((hint, hints), (change, changes)) = (channel(), channel());
        let snapshot = Arc::<Mutex<Snapshot>>::default();
        let (shared, watcher) = (Arc::downgrade(&snapshot), watcher(hint.clone()));
        thread::Builder::new().spawn(move || {
            let _keeps_the_channel_open = hint;
            while hints.recv_timeout(POLL) != Err(RecvTimeoutError::Disconnected) {
                hints.try_iter().for_each(drop);
                let Some(snapshot) = shared.upgrade() else { return };
                let snapshot = lock(&snapshot);
                if !snapshot.is_current() {
                    on_change();
                    _ = change.send(());
                }
                drop(snapshot);
                thread::sleep(QUIET);
            }
        })?;
        Ok(Monitor { snapshot, changes, watcher, folders: HashMap::new() })
    }

    /// The absolute paths that `read` gives are watched from then on.
    pub fn read<T>(&mut self, read: impl FnOnce() -> (T, Vec<PathBuf>)) -> T {
        let (before, start) = (std::mem::take(&mut *lock(&self.snapshot)).again(), SystemTime::now());
        self.changes.try_iter().for_each(drop);
        let (value, paths) = read();
        self.follow(&paths);
        let mut after = Snapshot::take(paths);
        let mut files = after.stamps.iter().filter_map(|(_, stamp)| stamp.filter(|it| !it.is_folder));
        after.is_doubtful = files.any(|stamp| stamp.may_be_after(start)) || !before.is_current();
        *lock(&self.snapshot) = after;
        value
    }

    /// Watches one more path, until the next read. Only polling covers it.
    pub fn add(&mut self, path: PathBuf) {
        lock(&self.snapshot).stamps.extend(Snapshot::take([path]).stamps);
    }

    /// Returns when something has changed since the last read, and has come to rest.
    pub fn wait(&self) {
        _ = self.changes.recv();
        loop {
            let snapshot = lock(&self.snapshot).again();
            thread::sleep(QUIET);
            if snapshot.is_current() {
                return;
            }
        }
    }

    /// Editors replace a file by renaming another one over it, which only its folder sees.
    fn follow(&mut self, paths: &[PathBuf]) {
        let Some(watcher) = &mut self.watcher else { return };
        let targets: Vec<_> =
            paths.iter().filter(|path| path.is_symlink()).flat_map(|it| it.canonicalize()).collect();
        let folders: BTreeSet<&Path> = paths.iter().chain(&targets).map(|path| folder_of(path)).collect();
        for folder in folders {
            // A folder that was made again can have its old inode, so any change to it renews the watch.
            if let Some(stamp) = Stamp::of(folder)
                && self.folders.insert(folder.into(), stamp) != Some(stamp)
            {
                _ = watcher.watch(folder, RecursiveMode::NonRecursive);
            }
        }
    }
}

fn watcher(hint: Sender<()>) -> Option<RecommendedWatcher> {
    let on_event = move |event: notify::Result<Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            _ = hint.send(());
        }
    };
    notify::recommended_watcher(on_event).ok()
}

fn lock(snapshot: &Mutex<Snapshot>) -> MutexGuard<'_, Snapshot> {
    snapshot.lock().unwrap_or_else(PoisonError::into_inner)
}
