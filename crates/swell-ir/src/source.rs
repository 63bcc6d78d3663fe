//! Names and source positions. They stay out of bodies, so changing them recompiles nothing.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::{Block, Diagnostic, Name, Origin, Origins, Place};

/// Describes one revision, by its instruction and block numbers. Any table may be too short.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceMap {
    pub params: Names,
    pub blocks: Names,
    pub insts: Names,
    /// Where the function's name is in the input's text.
    pub offset: Option<u32>,
    /// Where each instruction starts in the input's text, or 0.
    pub offsets: Vec<u32>,
    /// The function in the front end's language, if the input has debug information.
    pub subprogram: Option<Arc<Subprogram>>,
    pub locations: Vec<Option<Arc<Location>>>,
}

/// A list of optional names, in one allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    text: String,
    ends: Vec<u32>,
}

/// A position in the front end's language.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: SourceFile,
    pub line: u32,
    pub column: u32,
    pub subprogram: Arc<Subprogram>,
    /// The call of `subprogram`, if that was inlined.
    pub inlined_at: Option<Arc<Location>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Subprogram {
    pub name: Name,
    pub linkage_name: Option<Name>,
    pub file: SourceFile,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub directory: Name,
    pub name: Name,
}

impl Names {
    pub fn get(&self, index: usize) -> Option<&str> {
        let end = *self.ends.get(index)? as usize;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous] as usize);
        (start != end).then(|| &self.text[start..end])
    }

    /// Names an entry after all that have a name so far.
    pub fn set(&mut self, index: usize, name: &str) {
        debug_assert!(index >= self.ends.len());
        self.ends.resize(index, self.text.len() as u32);
        self.text.push_str(name);
        self.ends.push(self.text.len() as u32);
    }
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Names {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(entries: I) -> Names {
        let mut names = Names::default();
        for (index, name) in entries.into_iter().enumerate() {
            if let Some(name) = name {
                names.set(index, name.as_ref());
            }
        }
        names
    }
}

impl SourceMap {
    pub fn inst_name(&self, origin: Origin) -> Option<&str> {
        self.insts.get(origin.index().filter(|_| !origin.is_near())?)
    }

    pub fn block_name(&self, origin: Option<Block>) -> Option<&str> {
        self.blocks.get(origin?.index())
    }

    pub fn inst_offset(&self, origin: Origin) -> Option<u32> {
        self.offsets.get(origin.index()?).copied().filter(|&offset| offset != 0)
    }

    pub fn location(&self, origin: Origin) -> Option<&Arc<Location>> {
        self.locations.get(origin.index()?)?.as_ref()
    }

    /// Gives a diagnostic about this function its place in the text, if that is known.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        let offset = match diagnostic.place {
            Place::Symbol(_) => self.offset,
            Place::Inst(_, origin) => self.inst_offset(origin).or(self.offset),
            _ => None,
        };
        let place =
            offset.map_or(diagnostic.place, |offset| Place::Text(offset as usize..offset as usize + 1));
        Diagnostic { place, ..diagnostic }
    }

    /// The map of a revision that was made from this one's. `callee` gives the map of each revision
    /// that was inlined on the way.
    pub fn after(&self, origins: &Origins, callee: &dyn Fn(&Name) -> Option<Arc<SourceMap>>) -> SourceMap {
        let callees: Vec<_> =
            origins.inlined.iter().map(|call| callee(&call.callee).unwrap_or_default()).collect();
        let mut composer = Composer {
            caller: self,
            origins,
            callees: &callees,
            calls: Vec::new(),
            copies: FxHashMap::default(),
        };
        for inlined in &origins.inlined {
            let location = composer.location(inlined.call);
            composer.calls.push(location);
        }
        let resolved = || origins.insts.iter().map(|&origin| composer.resolve(origin));
        let insts = resolved().map(|(_, map, origin)| map.inst_name(origin)).collect();
        let offsets = resolved().map(|(_, map, origin)| map.inst_offset(origin).unwrap_or(0)).collect();
        let located = if self.subprogram.is_some() { &origins.insts[..] } else { &[] };
        SourceMap {
            params: self.params.clone(),
            blocks: origins.blocks.iter().map(|&block| self.block_name(block)).collect(),
            insts,
            offset: self.offset,
            offsets,
            subprogram: self.subprogram.clone(),
            locations: located.iter().map(|&origin| composer.location(origin)).collect(),
        }
    }
}

/// Follows origins into the caller's map or an inlined callee's.
struct Composer<'a> {
    caller: &'a SourceMap,
    origins: &'a Origins,
    callees: &'a [Arc<SourceMap>],
    /// The location of each inlined call.
    calls: Vec<Option<Arc<Location>>>,
    /// By inlined call and callee's location.
    copies: FxHashMap<(usize, *const Location), Arc<Location>>,
}

impl<'a> Composer<'a> {
    /// The inlined call that an origin belongs to, if any, its map, and the origin within that map.
    fn resolve(&self, origin: Origin) -> (Option<usize>, &'a SourceMap, Origin) {
        let inlined = &self.origins.inlined;
        let call = origin
            .index()
            .and_then(|index| inlined.partition_point(|call| call.first as usize <= index).checked_sub(1));
        match call {
            Some(index) => (call, &self.callees[index], Origin(origin.0 - inlined[index].first)),
            None => (None, self.caller, origin),
        }
    }

    /// Code of a callee without debug information is located at the call.
    fn location(&mut self, origin: Origin) -> Option<Arc<Location>> {
        let (call, map, origin) = self.resolve(origin);
        let Some(call) = call else { return map.location(origin).cloned() };
        let mut outer = self.calls[call].clone()?;
        let mut chain = Vec::new();
        for location in std::iter::successors(map.location(origin), |location| location.inlined_at.as_ref()) {
            if let Some(copy) = self.copies.get(&(call, Arc::as_ptr(location))) {
                outer = copy.clone();
                break;
            }
            chain.push(location);
        }
        for location in chain.into_iter().rev() {
            outer = Arc::new(Location { inlined_at: Some(outer), ..Location::clone(location) });
            self.copies.insert((call, Arc::as_ptr(location)), outer.clone());
        }
        Some(outer)
    }
}
