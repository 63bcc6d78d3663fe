//! The memory model: the cache bits, waits, write-backs and invalidations that give each ordering.
//!
//! The facts are from the "Memory Model" tables of LLVM's AMDGPUUsage. A wait costs nothing when no
//! access of its kind is outstanding, since the pass that counts them drops it.

use swell_ir::{Access, Inst, Metadata, Op, Ordering, Scope, ScopeLevel};
use swell_isa::Opcode::{self, *};
use swell_isa::{Cache, Feature, Generation, Modifiers, Waits};

use super::access::Path;
use crate::mir::{self, Memory, Operand};
use crate::select::Selector;
use crate::select::emit::Words;

const NONE: Cache = Cache::empty();
const GLC_DLC: Cache = Cache::GLC.union(Cache::DLC);
const SC0_SC1: Cache = Cache::SC0.union(Cache::SC1);

/// One generation's rules. Arrays go by scope: a workgroup on more than one cache, agent, system.
struct Model {
    /// The bits that its instructions have.
    bits: Cache,
    load: [Cache; 3],
    store: [Cache; 3],
    update: [Cache; 3],
    /// For a load and for a store.
    volatile: [Cache; 2],
    nontemporal: [Cache; 2],
    write_back: [&'static [(Opcode, Cache)]; 3],
    invalidate: [&'static [(Opcode, Cache)]; 3],
}

const FIRST_LEVEL: &[(Opcode, Cache)] = &[(BUFFER_WBINVL1, NONE)];
const BOTH_LEVELS: &[(Opcode, Cache)] = &[(BUFFER_GL1_INV, NONE), (BUFFER_GL0_INV, NONE)];

const GFX900: Model = Model {
    bits: Cache::GLC.union(Cache::SLC),
    load: [Cache::GLC; 3],
    store: [NONE; 3],
    update: [NONE; 3],
    volatile: [Cache::GLC, NONE],
    nontemporal: [Cache::GLC.union(Cache::SLC); 2],
    write_back: [&[]; 3],
    invalidate: [&[(BUFFER_WBINVL1_VOL, NONE)]; 3],
};

const GFX90A: Model = Model {
    bits: GFX942.bits,
    write_back: [&[], &[], &[(BUFFER_WBL2, NONE)]],
    invalidate: [FIRST_LEVEL, FIRST_LEVEL, &[(BUFFER_INVL2, NONE), (BUFFER_WBINVL1, NONE)]],
    ..GFX900
};

const GFX942: Model = Model {
    bits: SC0_SC1.union(Cache::NT),
    load: [Cache::SC0, Cache::SC1, SC0_SC1],
    store: [Cache::SC0, Cache::SC1, SC0_SC1],
    update: [NONE, NONE, Cache::SC1],
    volatile: [SC0_SC1; 2],
    nontemporal: [Cache::NT; 2],
    write_back: [&[], &[(BUFFER_WBL2, Cache::SC1)], &[(BUFFER_WBL2, SC0_SC1)]],
    invalidate: [&[(BUFFER_INV, Cache::SC0)], &[(BUFFER_INV, Cache::SC1)], &[(BUFFER_INV, SC0_SC1)]],
};

const GFX10: Model = Model {
    bits: GLC_DLC.union(Cache::SLC),
    load: [Cache::GLC, GLC_DLC, GLC_DLC],
    store: [NONE; 3],
    update: [NONE; 3],
    volatile: [GLC_DLC, NONE],
    nontemporal: [Cache::SLC, Cache::GLC.union(Cache::SLC)],
    write_back: [&[]; 3],
    invalidate: [&[(BUFFER_GL0_INV, NONE)], BOTH_LEVELS, BOTH_LEVELS],
};

const GFX11: Model = Model {
    load: [Cache::GLC; 3],
    volatile: [GLC_DLC, Cache::DLC],
    nontemporal: [Cache::SLC.union(Cache::DLC), GLC_DLC.union(Cache::SLC)],
    ..GFX10
};

const SCOPES: [Cache; 3] = [Cache::SCOPE_SE, Cache::SCOPE_DEV, Cache::SCOPE_SYS];

const GFX12: Model = Model {
    bits: Cache::all(),
    load: SCOPES,
    store: SCOPES,
    update: SCOPES,
    volatile: [Cache::SCOPE_SYS; 2],
    nontemporal: [Cache::TH_NT; 2],
    write_back: [&[], &[], &[(GLOBAL_WB, Cache::SCOPE_SYS)]],
    invalidate: [&[(GLOBAL_INV, SCOPES[0])], &[(GLOBAL_INV, SCOPES[1])], &[(GLOBAL_INV, SCOPES[2])]],
};

/// What an ordering applies to.
#[derive(Clone, Copy)]
struct Reach {
    level: ScopeLevel,
    global: bool,
    lds: bool,
}

impl Reach {
    fn of(scope: Scope, path: Path) -> Reach {
        let (global, lds) = (!scope.one_space || path != Path::Lds, !scope.one_space || path != Path::Global);
        // Only the workgroup sees LDS, and only the work-item its private memory.
        let widest = match path {
            Path::Lds => ScopeLevel::Workgroup,
            Path::Scratch => ScopeLevel::SingleThread,
            _ => ScopeLevel::System,
        };
        Reach { level: scope.level.min(widest), global, lds }
    }
}

impl Selector<'_> {
    fn model(&self) -> &'static Model {
        match self.e.target.generation() {
            Generation::Gfx9 if self.e.has(Feature::ScopeCacheBits) => &GFX942,
            Generation::Gfx9 if self.e.supports(BUFFER_WBL2) => &GFX90A,
            Generation::Gfx9 => &GFX900,
            Generation::Gfx10 => &GFX10,
            Generation::Gfx11 => &GFX11,
            Generation::Gfx12 => &GFX12,
        }
    }

    /// The index into a model's arrays, unless all of the scope shares the nearest cache.
    fn cache_level(&self, level: ScopeLevel) -> Option<usize> {
        let beyond_one_cache = level > ScopeLevel::Workgroup || !self.e.target.workgroup_shares_cache();
        (level as usize).checked_sub(ScopeLevel::Workgroup as usize).filter(|_| beyond_one_cache)
    }

    pub(super) fn cache_policy(&self, inst: Inst, access: Access, path: Path) -> Cache {
        let (model, op) = (self.model(), self.body.op(inst));
        let (scoped, direction) = match op {
            _ if path == Path::Lds => return NONE,
            Op::Load(_) => (model.load, Some(0)),
            Op::Store(_) => (model.store, Some(1)),
            _ => (model.update, None),
        };
        let level = self.cache_level(Reach::of(access.scope, path).level);
        match (direction, access.ordering) {
            (Some(direction), Ordering::NotAtomic) if access.volatile => model.volatile[direction],
            (Some(direction), Ordering::NotAtomic)
                if self.body.attachments(inst).get("nontemporal").is_some() =>
            {
                model.nontemporal[direction]
            }
            (_, Ordering::NotAtomic | Ordering::Unordered) => NONE,
            _ => level.map_or(NONE, |level| scoped[level]),
        }
    }

    /// From an intrinsic's operand. Portable code sets the bits of other GPUs too.
    pub(in crate::select) fn stated_policy(&self, bits: u8) -> Cache {
        Cache::from_bits_truncate(bits) & self.model().bits
    }

    pub(super) fn volatile_policy(&self, stores: bool) -> Cache {
        self.model().volatile[usize::from(stores)]
    }

    pub(super) fn before_access(&self, inst: Inst, access: Access, path: Path) {
        let (op, reach) = (self.body.op(inst), Reach::of(access.scope, path));
        match op {
            Op::Load(_) if access.ordering == Ordering::SeqCst => self.complete(reach),
            Op::CmpXchg { failure: Ordering::SeqCst, .. } => self.release(reach),
            _ if access.ordering.releases() => self.release(reach),
            _ => {}
        }
    }

    pub(super) fn after_access(&self, inst: Inst, access: Access, path: Path) {
        match self.body.op(inst) {
            Op::Store(_) if access.ordering != Ordering::NotAtomic => {}
            Op::CmpXchg { failure, .. } if failure.acquires() => self.acquire(Reach::of(access.scope, path)),
            _ if access.ordering.acquires() => self.acquire(Reach::of(access.scope, path)),
            _ if access.volatile && matches!(path, Path::Global | Path::Flat) => {
                self.wait(Waits { load: 0, store: 0, ..Waits::NONE })
            }
            _ => {}
        }
    }

    pub(in crate::select) fn fence(&self, inst: Inst, ordering: Ordering, scope: Scope) -> Words {
        let mut reach = Reach { level: scope.level, global: true, lds: true };
        // The tags are one pair or a list of pairs.
        let tags =
            self.body.attachments(inst).get("mmra").map(|tags| [tags].into_iter().chain(tags.operands()));
        let named: Vec<&str> = tags.into_iter().flatten().filter_map(fenced_space).collect();
        if !named.is_empty() {
            (reach.global, reach.lds) = (named.contains(&"global"), named.contains(&"local"));
        }
        if ordering.releases() {
            self.release(reach);
        }
        if ordering.acquires() {
            self.acquire(reach);
        }
        Words::new()
    }

    fn release(&self, reach: Reach) {
        self.maintain_caches(reach, self.model().write_back);
        self.complete(reach);
    }

    fn acquire(&self, reach: Reach) {
        self.complete(reach);
        self.maintain_caches(reach, self.model().invalidate);
    }

    /// Waits for earlier accesses. Within one gfx9 compute unit, vector memory keeps its order anyway.
    fn complete(&self, reach: Reach) {
        let shared = reach.level >= ScopeLevel::Workgroup;
        let in_order =
            self.cache_level(reach.level).is_none() && self.e.target.generation() == Generation::Gfx9;
        let mut waits = Waits::NONE;
        if shared && reach.global && !in_order {
            (waits.load, waits.store, waits.sample) = (0, 0, 0);
        }
        if shared && reach.lds {
            waits.lds = 0;
        }
        if waits == Waits::NONE {
            self.order_memory();
        }
        self.wait(waits);
    }

    fn maintain_caches(&self, reach: Reach, by_level: [&[(Opcode, Cache)]; 3]) {
        for &(opcode, cache) in
            self.cache_level(reach.level).filter(|_| reach.global).map_or(&[][..], |level| by_level[level])
        {
            self.push_ordered(
                mir::Inst::new(opcode, &[], &[]).with_modifiers(Modifiers { cache, ..Modifiers::default() }),
            );
        }
    }

    pub(in crate::select) fn wait(&self, waits: Waits) {
        for wait in waits.instructions(&self.e.target) {
            let registers = wait.sources.iter().filter_map(|source| Some(Operand::Reg(source.reg()?, 1)));
            self.push_ordered(
                mir::Inst::new(wait.opcode, &[], &registers.collect::<Vec<_>>())
                    .with_modifiers(wait.modifiers),
            );
        }
    }

    fn push_ordered(&self, inst: mir::Inst) {
        self.e.push(inst.with_memory(Memory::new(0, mir::Access::Ordered)));
    }
}

/// The address space that a tag restricts a fence to.
fn fenced_space(tag: &Metadata) -> Option<&str> {
    let [prefix, name] = tag.operands() else { return None };
    name.as_str().filter(|_| matches!(prefix.as_str(), Some("amdgpu-synchronize-as" | "amdgpu-as")))
}
