//! Every place at which clang may have looked for a header.
//!
//! A result depends on the files that were not found too: a new one can shadow a header, or make
//! `__has_include` true. clang does not list them, so they are derived from the text of what it read.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use swell_server::folder_of;

use super::dependencies::Text;
use super::directives::{HeaderName, directives};
use crate::toolchain::step::Step;

/// The flags that add a folder to the search, in the order of the search.
pub const SEARCH_FLAGS: [&str; 8] = [
    "-iquote",
    "-I",
    "-isystem",
    "-c-isystem",
    "-cxx-isystem",
    "-internal-isystem",
    "-internal-externc-isystem",
    "-idirafter",
];

/// Those that are not for the system's headers.
pub const OWN_SEARCH_FLAGS: [&str; 2] = ["-iquote", "-I"];

/// By path.
#[derive(Default)]
pub struct Lookups(pub BTreeMap<OsString, Found>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found {
    Nothing,
    File,
    Folder,
}

impl Found {
    pub fn at(path: &Path) -> Found {
        match path.metadata() {
            Ok(file) if file.is_dir() => Found::Folder,
            Ok(_) => Found::File,
            Err(_) => Found::Nothing,
        }
    }
}

/// Those that one of [`SEARCH_FLAGS`] adds.
pub fn search_folders<'a>(step: &'a Step, flag: &'a str) -> impl Iterator<Item = &'a Path> {
    let joined = step.suffixes(flag).filter(|folder| !folder.is_empty());
    step.values(flag).chain(joined).map(Path::new)
}

impl Lookups {
    /// For the files that the step read, and those that were made up for it.
    pub fn of(step: &Step, read: &[Text], generated: &[(&Path, &[u8])]) -> Lookups {
        let files = Vec::from_iter(
            read.iter().map(|text| (&*text.path, &text.bytes[..])).chain(generated.iter().copied()),
        );
        let mut lookups = Lookups::default();
        let mut folders: Vec<&Path> =
            SEARCH_FLAGS.iter().flat_map(|flag| search_folders(step, flag)).collect();
        let mut names: HashSet<&[u8]> = HashSet::new();
        for name in step.values("-include").chain(step.values("-imacros")) {
            lookups.probe(Path::new("."), name.as_bytes());
            names.insert(name.as_bytes());
        }
        for definition in step.values("-D") {
            names.extend(HeaderName::all_in(definition.as_bytes()).iter().map(|header| header.name));
        }
        for &(path, text) in &files {
            for directive in directives(text) {
                for header in directive.mentioned() {
                    if header.is_quoted {
                        lookups.probe(folder_of(path), header.name);
                    }
                    names.insert(header.name);
                }
                // A macro from any file may stand for a name in quotes here.
                let tests = memchr::memmem::find(directive.rest, b"__has_include").is_some();
                if directive.included().is_none() && (directive.is_include() || tests) {
                    folders.push(folder_of(path));
                }
            }
        }
        folders.sort();
        folders.dedup();
        for folder in &folders {
            // Macros can piece a name together, which then stands nowhere in the text.
            let below = files.iter().filter_map(|(path, _)| path.strip_prefix(folder).ok());
            names.extend(below.map(|name| name.as_os_str().as_bytes()));
        }
        for folder in folders {
            if lookups.look(folder) == Found::Folder {
                names.iter().for_each(|name| lookups.probe(folder, name));
            }
        }
        lookups
    }

    /// Goes down a name's folders as far as they exist.
    fn probe(&mut self, folder: &Path, name: &[u8]) {
        let mut folder = if name.starts_with(b"/") { Path::new("/") } else { folder }.to_path_buf();
        for part in name.split(|&byte| byte == b'/').filter(|part| !part.is_empty()).map(OsStr::from_bytes) {
            folder.push(part);
            if self.look(&folder) != Found::Folder {
                break;
            }
        }
    }

    fn look(&mut self, path: &Path) -> Found {
        *self.0.entry(path.into()).or_insert_with(|| Found::at(path))
    }
}
