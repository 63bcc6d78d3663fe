//! clang's lists of the files that it read: rules for `make`, and the list of entered headers.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use swell_server::{folder_of, write_output};

use super::lookups::{OWN_SEARCH_FLAGS, SEARCH_FLAGS, search_folders};
use crate::toolchain::step::Step;

const COLUMNS: usize = 75;

/// Writes the rule that a step asks for, if any, as clang would have. `files` has the system's headers too.
pub fn write(step: &Step, files: &[PathBuf]) -> Result<(), String> {
    let Some(path) = step.values("-dependency-file").last() else { return Ok(()) };
    let mut files = files.to_vec();
    if !step.has("-sys-header-deps") {
        files.retain(|file| !is_of_the_system(step, file));
    }
    let mut text = format(&Vec::from_iter(step.values("-MT")), &files);
    if step.has("-MP") {
        files.iter().skip(1).for_each(|file| text.extend(escaped(file).iter().chain(b":\n")));
    }
    write_output(Path::new(path), &text)
}

/// The innermost folder of the search that holds it decides.
fn is_of_the_system(step: &Step, file: &Path) -> bool {
    let folders = SEARCH_FLAGS.iter().flat_map(|&flag| {
        search_folders(step, flag).map(move |folder| (folder, !OWN_SEARCH_FLAGS.contains(&flag)))
    });
    let folders = folders.chain([(folder_of(step.input()), false)]);
    let holders = folders.filter(|(folder, _)| file.starts_with(folder.strip_prefix(".").unwrap_or(folder)));
    let innermost = holders.max_by_key(|&(folder, is_system)| (folder.components().count(), is_system));
    file != step.input() && innermost.is_some_and(|(_, is_system)| is_system)
}

/// The targets are escaped already.
pub fn format(targets: &[&OsStr], files: &[PathBuf]) -> Vec<u8> {
    let (mut text, mut column) = (Vec::new(), 0);
    for target in targets {
        if column > 0 && column + target.len() + 2 > COLUMNS {
            text.extend(b" \\\n  ");
            column = 2;
        } else if column > 0 {
            text.push(b' ');
            column += 1;
        }
        text.extend(target.as_bytes());
        column += target.len();
    }
    text.push(b':');
    column += 1;
    for file in files {
        let width = 1 + file.as_os_str().len();
        if column + width + 2 > COLUMNS {
            text.extend(b" \\\n ");
            column = 2;
        }
        text.push(b' ');
        text.extend(escaped(file));
        column += width;
    }
    text.push(b'\n');
    text
}

fn escaped(file: &Path) -> Vec<u8> {
    let mut text = Vec::new();
    for &byte in file.as_os_str().as_bytes() {
        match byte {
            b' ' | b'#' => text.push(b'\\'),
            b'$' => text.push(b'$'),
            _ => {}
        }
        text.push(byte);
    }
    text
}

/// The files of a rule with one target.
pub fn read(mut rule: &[u8]) -> Vec<PathBuf> {
    let (mut words, mut word) = (Vec::new(), Vec::new());
    while !rule.is_empty() {
        rule = match rule {
            [b'\\', byte @ (b' ' | b'#'), rest @ ..] | [b'$', byte @ b'$', rest @ ..] => {
                word.push(*byte);
                rest
            }
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\n', rest @ ..] => {
                words.extend((!word.is_empty()).then(|| OsString::from_vec(std::mem::take(&mut word))));
                rest
            }
            _ => {
                word.push(rule[0]);
                &rule[1..]
            }
        };
    }
    words.into_iter().skip(1).map(PathBuf::from).collect()
}

/// One path on each line, escaped as in a C string. Each is kept once.
pub fn read_header_list(text: &[u8]) -> Vec<PathBuf> {
    let (mut seen, mut paths) = (HashSet::new(), Vec::new());
    for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty() && seen.insert(*line)) {
        let (mut bytes, mut path) = (line.iter().copied(), Vec::new());
        while let Some(byte) = bytes.next() {
            path.push(match byte {
                b'\\' => bytes.next().map_or(byte, |next| if next == b'n' { b'\n' } else { next }),
                _ => byte,
            });
        }
        paths.push(OsString::from_vec(path).into());
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_keeps_its_files_through_escapes_and_line_breaks() {
        let files = ["k.cl", "my headers/it's.h", "a$#.h", &"long/".repeat(12)].map(PathBuf::from);
        let rule = format(&["out".as_ref()], &files);
        assert!(rule.starts_with(b"out: k.cl my\\ headers/it's.h a$$\\#.h \\\n  long/"));
        assert_eq!(read(&rule), files);
    }
}
