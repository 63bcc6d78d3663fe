use std::os::unix::fs::PermissionsExt;

use super::*;

const LIMIT_BYTES: u64 = 1 << 20;

fn entry(number: u64) -> (Key, Vec<u8>) {
    let mut bytes = vec![0; 100_000];
    fastrand::Rng::with_seed(number).fill(&mut bytes);
    (key(&number), bytes)
}

fn store(folder: &Path, numbers: impl IntoIterator<Item = u64>) {
    let cache = Cache::open(folder, LIMIT_BYTES).unwrap();
    numbers.into_iter().map(entry).for_each(|(key, bytes)| cache.put(Kind::Function, &key, bytes));
}

/// Panics if it has other bytes.
fn has(folder: &Path, number: u64) -> bool {
    let (key, bytes) = entry(number);
    let found = Cache::open(folder, LIMIT_BYTES).unwrap().get(Kind::Function, &key);
    found.inspect(|found| assert!(*found == bytes)).is_some()
}

#[test]
fn the_least_recently_used_entries_make_room() {
    let folder = tempfile::tempdir().unwrap();
    let folder = &folder.path().join("cache");
    for number in 0..30 {
        store(folder, [number]);
        assert!(has(folder, 0));
    }
    assert!(has(folder, 29) && !has(folder, 1));
    let file = folder.join("cache-1.sqlite").metadata().unwrap();
    assert!(file.len() <= LIMIT_BYTES);
    assert_eq!([file, folder.metadata().unwrap()].map(|it| it.permissions().mode() & 0o777), [0o600, 0o700]);
    Cache::open(folder, LIMIT_BYTES).unwrap().clear().unwrap();
    assert!(!has(folder, 0));
}

#[test]
fn an_entry_of_any_size_comes_back_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::open(folder.path(), 4 * LIMIT_BYTES).unwrap();
    for size in [0, 1, 256 << 10, 600_000] {
        let bytes = Vec::from_iter((0..size).map(|index| (index % 251) as u8));
        let key = cache.put_content(Kind::Headers, bytes.clone());
        cache.flush();
        assert_eq!(cache.copy(Kind::Headers, &key, &mut &mut [0; 100][..]).is_some(), size <= 100);
        assert!(cache.get(Kind::Headers, &key) == Some(bytes));
    }
}

#[test]
fn damage_is_a_miss() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut misses = 0;
    for _ in 0..100 {
        let folder = tempfile::tempdir().unwrap();
        let (folder, path) = (folder.path(), folder.path().join("cache-1.sqlite"));
        store(folder, 0..2);
        let mut file = std::fs::read(&path).unwrap();
        let start = random.usize(..file.len());
        match random.u8(..3) {
            0 => file.truncate(start),
            1 => file[start] ^= 1,
            _ => random.fill(&mut file[start / 16384 * 16384..][..200]),
        }
        std::fs::write(&path, file).unwrap();
        misses += (0..2).filter(|&number| !has(folder, number)).count();
        // The first write may be what finds the damage.
        store(folder, 0..2);
        store(folder, 0..2);
        assert!(has(folder, 0));
    }
    assert!(misses > 20);
}

#[test]
fn many_writers_start_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::thread::scope(|scope| (0..8).for_each(|number| _ = scope.spawn(move || store(folder, [number]))));
    assert!((0..8).all(|number| has(folder, number)));
}
