//! Names and source positions. They stay out of bodies, so changing them recompiles nothing.

use std::hash::{Hash, Hasher};
use std::iter::successors;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::sharing::ByAddress;
use crate::{Block, Diagnostic, Name, NameMap, Origin, Origins, Place};

/// Describes one revision, by its instruction and block numbers. Any table may be too short.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceMap {
    pub params: Names,
    pub blocks: Names,
    pub insts: Names,
    /// Where the function's name is in the input's text.
    pub offset: Option<u32>,
    /// Where each instruction starts in the input's text, or 0.
    pub offsets: Vec<u32>,
    /// The function in the front end's language, if the input has debug information.
    #[serde(with = "ByAddress")]
    pub subprogram: Option<Arc<Subprogram>>,
    #[serde(with = "ByAddress")]
    pub locations: Vec<Option<Arc<Location>>>,
}

/// A list of optional names, in one allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Names {
    text: String,
    ends: Vec<u32>,
}

/// A position in the front end's language.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: SourceFile,
    pub line: u32,
    pub column: u32,
    #[serde(with = "ByAddress")]
    pub subprogram: Arc<Subprogram>,
    /// The call of `subprogram`, if that was inlined.
    #[serde(with = "ByAddress")]
    pub inlined_at: Option<Arc<Location>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subprogram {
    pub name: Name,
    pub linkage_name: Option<Name>,
    pub file: SourceFile,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

    pub fn has_locations_of(&self, other: &SourceMap) -> bool {
        (&self.subprogram, &self.locations) == (&other.subprogram, &other.locations)
    }

    /// Takes time in the number of locations, however deeply they were inlined.
    pub fn hash_content(&self, hasher: &mut impl Hasher) {
        (&self.params, &self.blocks, &self.insts, self.offset, &self.offsets, &self.subprogram).hash(hasher);
        let mut numbers: FxHashMap<*const Location, usize> = FxHashMap::default();
        for location in &self.locations {
            for at in successors(location.as_ref(), |at| at.inlined_at.as_ref()) {
                let next = numbers.len();
                let number = *numbers.entry(Arc::as_ptr(at)).or_insert(next);
                hasher.write_usize(number);
                if number != next {
                    break;
                }
                (&at.file, at.line, at.column, &at.subprogram).hash(hasher);
            }
            hasher.write_usize(usize::MAX);
        }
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
        // The inlined call that an origin belongs to, if any, its map, and the origin within that map.
        let resolve = |origin: Origin| {
            let after = |index| origins.inlined.partition_point(|call| call.first as usize <= index);
            match origin.index().and_then(|index| after(index).checked_sub(1)) {
                Some(call) => (Some(call), &*callees[call], Origin(origin.0 - origins.inlined[call].first)),
                None => (None, self, origin),
            }
        };
        let resolved =
            |wanted: bool| origins.insts.iter().filter(move |_| wanted).map(|&origin| resolve(origin));
        let is_placed = !self.offsets.is_empty();
        let mut map = SourceMap {
            params: self.params.clone(),
            blocks: origins.blocks.iter().map(|&block| self.block_name(block)).collect(),
            insts: resolved(true).map(|(_, map, origin)| map.inst_name(origin)).collect(),
            offset: self.offset,
            offsets: resolved(is_placed)
                .map(|(_, map, origin)| map.inst_offset(origin).unwrap_or(0))
                .collect(),
            subprogram: self.subprogram.clone(),
            locations: Vec::new(),
        };
        if self.subprogram.is_some() {
            let (mut grafter, mut calls) = (Grafter::default(), Vec::new());
            let mut locate = |origin, calls: &[Option<Arc<Location>>]| match resolve(origin) {
                (Some(call), map, origin) => Some(grafter.graft(map.location(origin), calls[call].as_ref()?)),
                (None, map, origin) => map.location(origin).cloned(),
            };
            for inlined in &origins.inlined {
                calls.push(locate(inlined.call, &calls));
            }
            map.locations = origins.insts.iter().map(|&origin| locate(origin, &calls)).collect();
        }
        map
    }

    /// A map in which each instruction's location is just its number in this function. Moving lines
    /// leaves it equal, and so all that is computed from it. [`SourceMap::resolved`] fills in the rest.
    pub fn symbolic(function: &Name, inst_count: usize) -> SourceMap {
        let subprogram = Arc::new(Subprogram { name: function.clone(), ..Subprogram::default() });
        let location = |line| Location {
            file: subprogram.file.clone(),
            line,
            column: 0,
            subprogram: subprogram.clone(),
            inlined_at: None,
        };
        let locations = (0..inst_count as u32).map(|number| Some(Arc::new(location(number)))).collect();
        SourceMap { subprogram: Some(subprogram), locations, ..SourceMap::default() }
    }

    /// Turns a map that was made from symbolic ones into a real one, given the real map of each
    /// function as it was read.
    pub fn resolved(&self, real: &NameMap<Arc<SourceMap>>) -> SourceMap {
        let Some(own) = self.subprogram.as_ref().and_then(|subprogram| real.get(&subprogram.name)) else {
            return SourceMap::default();
        };
        let mut grafter = Grafter::default();
        let mut known: FxHashMap<*const Location, Option<Arc<Location>>> = FxHashMap::default();
        let locations = self.locations.iter().map(|symbolic| {
            let chain = successors(symbolic.as_ref(), |at| at.inlined_at.as_ref());
            let unknown: Vec<_> = chain.take_while(|at| !known.contains_key(&Arc::as_ptr(at))).collect();
            for at in unknown.into_iter().rev() {
                let location = real.get(&at.subprogram.name).and_then(|map| map.location(Origin(at.line)));
                let location = match &at.inlined_at {
                    Some(call) => {
                        known[&Arc::as_ptr(call)].as_ref().map(|call| grafter.graft(location, call))
                    }
                    None => location.cloned(),
                };
                known.insert(Arc::as_ptr(at), location);
            }
            known[&Arc::as_ptr(symbolic.as_ref()?)].clone()
        });
        SourceMap {
            params: own.params.clone(),
            subprogram: own.subprogram.clone(),
            locations: locations.collect(),
            ..SourceMap::default()
        }
    }
}

/// Copies a callee's locations into a call, each once.
#[derive(Default)]
struct Grafter {
    /// By the addresses of the call and of the callee's location, which must outlive this.
    copies: FxHashMap<[*const Location; 2], Arc<Location>>,
}

impl Grafter {
    /// Code without a location of its own is located at the call.
    fn graft(&mut self, location: Option<&Arc<Location>>, call: &Arc<Location>) -> Arc<Location> {
        let key = |location| [Arc::as_ptr(call), Arc::as_ptr(location)];
        let (mut outer, mut chain) = (call.clone(), smallvec::SmallVec::<[_; 8]>::new());
        for location in successors(location, |location| location.inlined_at.as_ref()) {
            if let Some(copy) = self.copies.get(&key(location)) {
                outer = copy.clone();
                break;
            }
            chain.push(location);
        }
        for location in chain.into_iter().rev() {
            outer = Arc::new(Location { inlined_at: Some(outer), ..Location::clone(location) });
            self.copies.insert(key(location), outer.clone());
        }
        outer
    }
}
