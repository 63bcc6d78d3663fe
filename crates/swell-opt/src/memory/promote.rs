//! Turns variables that live in memory into SSA values.
//!
//! The caller says which loads and stores touch which variable. One sweep forwards stores to the
//! loads of their own block. Any other load takes the nearest dominating definition, and a phi on
//! the iterated dominance frontier is made only when something asks for it, so none is dead and no
//! liveness is needed.

use std::ops::Range;

use cranelift_entity::EntityRef;
use swell_analysis::DomTree;
use swell_ir::{Block, Body, Constant, Inst, Op, Type, Value};
use swell_pass::Context;

pub(crate) type Variable = u32;

#[derive(Default)]
pub(crate) struct Promoter {
    types: Vec<Type>,
    /// By instruction: a load's or a store's variable, or a place in `resets`.
    roles: Vec<u32>,
    resets: Vec<Range<Variable>>,
}

const NONE: u32 = u32::MAX;

/// What a block leaves in a variable: the value of a store, or with `None` nothing defined.
#[derive(Clone, Copy)]
struct Definition {
    variable: Variable,
    block: Block,
    store: Option<Inst>,
}

impl Promoter {
    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    pub fn next_variable(&self) -> Variable {
        self.types.len() as Variable
    }

    pub fn add_variable(&mut self, ty: Type) -> Variable {
        self.types.push(ty);
        self.next_variable() - 1
    }

    /// Makes a load or a store of the variable's type an access to it, whatever its address is.
    pub fn assign(&mut self, inst: Inst, variable: Variable) {
        if self.roles.len() <= inst.index() {
            self.roles.resize(2 * inst.index() + 16, NONE);
        }
        self.roles[inst.index()] = variable;
    }

    pub fn is_assigned(&self, inst: Inst) -> bool {
        self.roles.get(inst.index()).is_some_and(|&role| role != NONE)
    }

    /// Makes a marker the place where variables become undefined. It is removed too.
    pub fn reset(&mut self, marker: Inst, variables: Range<Variable>) {
        self.assign(marker, self.resets.len() as u32);
        self.resets.push(variables);
    }

    /// Replaces and removes every assigned instruction.
    pub fn run(self, body: &mut Body, cx: &Context) {
        let (mut definitions, mut loads) = self.sweep(body);
        if !loads.is_empty() {
            let dominators = cx.analyses.dominators(body);
            definitions.sort_by_key(|definition| definition.variable);
            loads.sort_by_key(|&(variable, _)| variable);
            let mut resolver = Resolver::new(&dominators);
            for loads in loads.chunk_by(|a, b| a.0 == b.0) {
                let variable = loads[0].0;
                let rest = &definitions[definitions.partition_point(|other| other.variable < variable)..];
                let own = &rest[..rest.partition_point(|other| other.variable == variable)];
                resolver.resolve(body, self.types[variable as usize], own, loads);
            }
            remove_trivial_phis(body, &dominators, resolver.phis);
        }
        for store in definitions.iter().filter_map(|definition| definition.store) {
            body.remove(store);
        }
    }

    /// Gives each block's last definitions, and the loads that see a value from another block.
    fn sweep(&self, body: &mut Body) -> (Vec<Definition>, Vec<(Variable, Inst)>) {
        let mut definitions: Vec<Definition> = Vec::with_capacity(self.types.len());
        let mut loads = Vec::new();
        let mut latest = vec![NONE; self.types.len()];
        // The first load of a variable in a block stands for the later ones.
        let mut first_load: Vec<Option<Inst>> = vec![None; self.types.len()];
        let mut next_block = Some(body.entry());
        while let Some(block) = next_block {
            next_block = body.next_block(block);
            let block_start = definitions.len();
            let local = |latest: u32| Some(latest as usize).filter(|&at| latest != NONE && at >= block_start);
            let mut next = body.first_inst(block);
            while let Some(inst) = next {
                next = body.next(inst);
                let Some(&role) = self.roles.get(inst.index()).filter(|&&role| role != NONE) else {
                    continue;
                };
                let (variables, store) = match body.op(inst) {
                    Op::Store(_) => (role..role + 1, Some(inst)),
                    Op::Load(_) => {
                        let known = match local(latest[role as usize]) {
                            Some(at) => Some(stored_value(body, definitions[at].store, body.ty(inst))),
                            None if block == body.entry() => Some(stored_value(body, None, body.ty(inst))),
                            None => first_load[role as usize]
                                .filter(|&first| body.block_of(first) == block)
                                .map(Value::from),
                        };
                        match known {
                            Some(value) => replace_load(body, inst, value),
                            None => {
                                first_load[role as usize] = Some(inst);
                                loads.push((role, inst));
                            }
                        }
                        continue;
                    }
                    _ => {
                        body.remove(inst);
                        (self.resets[role as usize].clone(), None)
                    }
                };
                for variable in variables {
                    if let Some(at) = local(latest[variable as usize]) {
                        if let Some(overwritten) = std::mem::replace(&mut definitions[at].store, store) {
                            body.remove(overwritten);
                        }
                    } else {
                        latest[variable as usize] = definitions.len() as u32;
                        definitions.push(Definition { variable, block, store });
                    }
                }
            }
        }
        (definitions, loads)
    }
}

fn stored_value(body: &mut Body, store: Option<Inst>, ty: Type) -> Value {
    match store {
        Some(store) => body.operand(store, 0),
        None => body.constant(Constant::undef(ty)),
    }
}

fn replace_load(body: &mut Body, load: Inst, value: Value) {
    // Only unreachable code can store a load's result before the load.
    let value = if value == load.into() { body.poison(body.ty(load)) } else { value };
    body.replace(load, value);
}

/// A block that defines the variable at hand, or in which definitions meet.
struct Site {
    block: Block,
    definition: Option<Definition>,
    joins: bool,
    phi: Option<Inst>,
}

/// Answers the loads of one variable after another, with tables that they share.
struct Resolver<'a> {
    dominators: &'a DomTree,
    /// By block; computed when a variable first needs them.
    frontiers: Vec<Vec<Block>>,
    sites: Vec<Site>,
    /// By block: its place in `sites`.
    site_of: Vec<u32>,
    /// From each place in the tree's preorder on, the nearest dominating site.
    steps: Vec<(u32, u32)>,
    phis: Vec<Inst>,
}

impl<'a> Resolver<'a> {
    fn new(dominators: &'a DomTree) -> Self {
        let (frontiers, sites, site_of, steps, phis) = Default::default();
        Resolver { dominators, frontiers, sites, site_of, steps, phis }
    }

    fn resolve(&mut self, body: &mut Body, ty: Type, definitions: &[Definition], loads: &[(Variable, Inst)]) {
        if let [only] = definitions
            && self.dominators.is_reachable(only.block)
            && loads
                .iter()
                .all(|&(_, load)| self.dominators.strictly_dominates(only.block, body.block_of(load)))
        {
            for &(_, load) in loads {
                let value = stored_value(body, only.store, ty);
                replace_load(body, load, value);
            }
            return;
        }
        self.place_sites(body, definitions);
        let mut unfilled = self.phis.len();
        for &(_, load) in loads {
            let value = self.value(body, ty, body.block_of(load), false);
            replace_load(body, load, value);
        }
        while let Some(&phi) = self.phis.get(unfilled) {
            unfilled += 1;
            let block = body.block_of(phi);
            for index in 0..body.preds(block).len() {
                let pred = body.preds(block)[index];
                let value = self.value(body, ty, pred, true);
                body.add_incoming(phi, pred, value);
            }
        }
        self.sites.drain(..).for_each(|site| self.site_of[site.block.index()] = NONE);
    }

    fn place_sites(&mut self, body: &Body, definitions: &[Definition]) {
        if self.frontiers.is_empty() {
            self.frontiers = self.dominators.frontiers(body, body.block_limit());
            self.site_of = vec![NONE; body.block_limit()];
        }
        for &definition in definitions.iter().filter(|each| self.dominators.is_reachable(each.block)) {
            self.site_of[definition.block.index()] = self.sites.len() as u32;
            self.sites.push(Site {
                block: definition.block,
                definition: Some(definition),
                joins: false,
                phi: None,
            });
        }
        let mut done = 0;
        while let Some(site) = self.sites.get(done) {
            done += 1;
            for &block in &self.frontiers[site.block.index()] {
                if self.site_of[block.index()] == NONE {
                    self.site_of[block.index()] = self.sites.len() as u32;
                    self.sites.push(Site { block, definition: None, joins: true, phi: None });
                }
                self.sites[self.site_of[block.index()] as usize].joins = true;
            }
        }
        self.index_sites();
    }

    /// Subtrees are nested intervals of the preorder, so "nearest site" is a step function of it.
    fn index_sites(&mut self) {
        let interval = |site: &Site| subtree(self.dominators, site.block);
        self.sites.sort_unstable_by_key(|site| interval(site).start);
        self.steps.clear();
        self.steps.push((0, NONE));
        let mut open = smallvec::SmallVec::<[(u32, u32); 16]>::new();
        for index in 0..=self.sites.len() {
            let range = self.sites.get(index).map_or(NONE..NONE, interval);
            while let Some(&(end, _)) = open.last().filter(|last| last.0 <= range.start) {
                open.pop();
                self.steps.push((end, open.last().map_or(NONE, |outer| outer.1)));
            }
            if let Some(site) = self.sites.get(index) {
                self.site_of[site.block.index()] = index as u32;
                self.steps.push((range.start, index as u32));
                open.push((range.end, index as u32));
            }
        }
    }

    /// The variable's value at the start or at the end of a block.
    fn value(&mut self, body: &mut Body, ty: Type, mut block: Block, mut at_end: bool) -> Value {
        if !self.dominators.is_reachable(block) {
            return body.poison(ty);
        }
        if !at_end && !self.sites.get(self.site_of[block.index()] as usize).is_some_and(|site| site.joins) {
            block = self.dominators.idom(block).expect("the sweep answers the entry block's loads");
            at_end = true;
        }
        let place = subtree(self.dominators, block).start;
        let nearest = self.steps[self.steps.partition_point(|step| step.0 <= place) - 1].1;
        match self.sites.get_mut(nearest as usize) {
            None => stored_value(body, None, ty),
            Some(Site { definition: Some(definition), .. }) if at_end => {
                stored_value(body, definition.store, ty)
            }
            Some(site) => Value::from(*site.phi.get_or_insert_with(|| {
                let phi = body.add_phi(site.block, ty, &[]);
                self.phis.push(phi);
                phi
            })),
        }
    }
}

fn subtree(dominators: &DomTree, block: Block) -> Range<u32> {
    let start = dominators.preorder_index(block).expect("a reachable block") as u32;
    start..start + dominators.subtree(block).len() as u32
}

/// Replaces those of `phis` that merge one value with themselves or with nothing defined.
fn remove_trivial_phis(body: &mut Body, dominators: &DomTree, mut phis: Vec<Inst>) {
    while let Some(phi) = phis.pop() {
        if body.is_removed(phi) {
            continue;
        }
        let mut defined =
            body.operands(phi).iter().filter(|&&v| v != phi.into() && !body.is_undef_or_poison(v));
        let only = defined.next().copied();
        if defined.any(|&other| Some(other) != only) {
            continue;
        }
        let value = only.unwrap_or_else(|| body.constant(Constant::undef(body.ty(phi))));
        let available = |def| dominators.strictly_dominates(body.block_of(def), body.block_of(phi));
        if value.as_inst().is_none_or(available) {
            phis.extend(body.users(phi).filter(|&user| body.op(user) == Op::Phi));
            body.replace(phi, value);
        }
    }
}
