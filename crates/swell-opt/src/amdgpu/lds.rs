//! Gives every LDS variable an address, and every kernel the size of its LDS.
//!
//! Each kernel is laid out by itself, and pays for no variable that it cannot reach. A variable that another function
//! mentions gets one address in all its kernels where that leaves no hole; otherwise the function looks it up in a
//! table. Dynamic LDS starts where a kernel's static LDS ends. The order follows from sizes and names alone.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_ir::{
    Align, Attachments, Constant, Flags, Hashed, Linkage, Metadata, Module, Name, NameMap, Op, Switch,
    Symbol, Type, Variable, key, space,
};
use swell_pass::{ModuleContext, for_each_reference_of};

use super::lds_table::{self, Row};
use crate::ipo::call_graph::CallGraph;

const BLOCK: &str = "llvm.amdgcn.module.lds";

struct Kernel {
    function: usize,
    /// The variables that it mentions itself and no other function that it reaches does.
    own: Vec<usize>,
    /// The variables that it reaches through other symbols.
    shared: Vec<usize>,
    /// What the input says that it has set aside already.
    reserved: Option<u64>,
}

#[derive(Default)]
struct Layout {
    /// By variable.
    shared: FxHashMap<usize, u64>,
    /// By kernel, the addresses of its other variables and where its static LDS ends.
    own: Vec<FxHashMap<usize, u64>>,
    ends: Vec<u64>,
}

pub fn run(module: &mut Module, cx: &ModuleContext) {
    super::named_barriers::assign(module, cx);
    let is_lds = |variable: &&Hashed<Variable>| variable.symbol.space == space::LDS;
    let mut variables: Vec<Hashed<Variable>> = module.variables.values().filter(is_lds).cloned().collect();
    if variables.is_empty() {
        return;
    }
    variables.sort_by(|a, b| a.symbol.name.cmp(&b.symbol.name));
    let index_of: NameMap<usize> =
        variables.iter().enumerate().map(|(index, it)| (it.symbol.name.clone(), index)).collect();
    let kernels = find_kernels(module, cx, &index_of);
    let limit = u64::from(cx.target.max_lds_bytes());
    // No code could look up an address that is part of an initializer.
    let mut in_data = FxHashSet::default();
    for initializer in module.variables.values().filter_map(|variable| variable.initializer.as_ref()) {
        initializer.for_each_global(&mut |name| in_data.extend(index_of.get(name).copied()));
    }
    // Wider alignment allows wider accesses, but is not worth failing for.
    let mut layout = Layout::new(&kernels, &variables, &in_data, true);
    if layout.ends.iter().any(|&end| end > limit) {
        layout = Layout::new(&kernels, &variables, &in_data, false);
    }
    for (kernel, &end) in kernels.iter().zip(&layout.ends) {
        check(module, cx, kernel, &variables, end);
    }
    let size = layout.ends.iter().copied().max().unwrap_or(0);
    let address = |offset: u64| address_constant(offset, cx.params.has("addresses"));
    let own: FxHashMap<usize, _> = kernels.iter().map(|kernel| kernel.function).zip(&layout.own).collect();
    cx.replace_globals_in_bodies(module, &|function, name| {
        own.get(&function)?.get(index_of.get(name)?).copied().map(address)
    });
    for (kernel, end) in kernels.iter().zip(&layout.ends) {
        let dynamic = kernel.own.iter().chain(&kernel.shared).any(|&index| variables[index].ty.size() == 0);
        let header = &mut module.functions[kernel.function].header;
        *header = header.edited(|header| {
            header.attrs.function.set_text(key::LDS_BYTES, Some(&end.to_string()));
            if dynamic {
                header.attrs.function.set_switch(Switch::DYNAMIC_LDS, true);
            }
        });
    }
    let rows = kernels.iter().zip(&layout.own).map(|(kernel, own)| {
        let varying = kernel.shared.iter().filter(|index| !layout.shared.contains_key(index));
        let addresses = varying.map(|index| (variables[*index].symbol.name.clone(), own[index])).collect();
        Row { kernel: kernel.function, addresses }
    });
    lds_table::add(module, cx, rows.collect());
    // No kernel reaches the variables that have no address yet.
    let shared = |(name, index): (&Name, &usize)| {
        (name.clone(), address(layout.shared.get(index).copied().unwrap_or(0)))
    };
    cx.replace_globals(module, &index_of.iter().map(shared).collect());
    module.variables.retain(|name, _| !index_of.contains_key(name));
    if !cx.params.has("addresses") {
        module.variables.insert(BLOCK.into(), Hashed::new(block(size)));
    }
}

fn check(module: &Module, cx: &ModuleContext, kernel: &Kernel, variables: &[Hashed<Variable>], size: u64) {
    let name = module.functions[kernel.function].header.name();
    let used = || kernel.own.iter().chain(&kernel.shared).map(|&index| &variables[index]);
    let limit = cx.target.max_lds_bytes();
    if let Some(variable) =
        used().find(|it| it.initializer.as_ref().is_some_and(|value| !value.is_undef_or_poison()))
    {
        let variable = &variable.symbol.name;
        cx.refuse(
            name,
            format!("`@{variable}` has an initializer, but LDS starts out undefined; use `poison`"),
        );
    } else if let Some(largest) =
        used().max_by_key(|variable| variable.ty.size()).filter(|_| size > limit.into())
    {
        let (variable, bytes, gpu) = (&largest.symbol.name, largest.ty.size(), cx.target.name());
        cx.refuse(
            name,
            format!(
                "`@{name}` needs {size} bytes of LDS, {bytes} of them for `@{variable}`; {gpu} has {limit}"
            ),
        );
    }
}

/// The kernels that reach any LDS variable.
fn find_kernels(module: &Module, cx: &ModuleContext, index_of: &NameMap<usize>) -> Vec<Kernel> {
    let graph = CallGraph::new(module, cx);
    let pointer_targets: Vec<&Name> =
        graph.address_taken.ones().map(|index| module.functions[index].header.name()).collect();
    let mut references: NameMap<Vec<Name>> = NameMap::default();
    let mut references_of = |name: &Name| -> Vec<Name> {
        let list = references.entry(name.clone()).or_insert_with(|| {
            let mut list = Vec::new();
            for_each_reference_of(module, name, &mut |name| list.push(name.clone()));
            let summary =
                module.functions.get_index_of(name).and_then(|index| graph.summaries[index].as_ref());
            if summary.is_some_and(|summary| summary.calls_indirectly) {
                list.extend(pointer_targets.iter().copied().cloned());
            }
            // Only the address of a kernel can be used.
            list.retain(|name| {
                module.functions.get(name).is_none_or(|function| !function.header.is_kernel())
            });
            list
        });
        list.clone()
    };
    let mut kernels = Vec::new();
    for (function, (name, kernel)) in
        module.functions.iter().enumerate().filter(|(_, (_, it))| it.header.is_kernel())
    {
        let (own, mut work): (Vec<Name>, Vec<Name>) =
            references_of(name).into_iter().partition(|it| index_of.contains_key(it));
        let mut reached = NameMap::default();
        while let Some(name) = work.pop() {
            if reached.insert(name.clone(), ()).is_none() {
                work.extend(references_of(&name));
            }
        }
        let shared: Vec<usize> = reached.keys().filter_map(|name| index_of.get(name).copied()).collect();
        let mut own: Vec<usize> =
            own.iter().filter(|name| !reached.contains_key(*name)).map(|name| index_of[name]).collect();
        own.sort_unstable();
        own.dedup();
        let reserved = kernel.header.settings().lds_bytes.map(Into::into);
        if !own.is_empty() || !shared.is_empty() {
            kernels.push(Kernel { function, own, shared, reserved });
        }
    }
    kernels
}

impl Layout {
    fn new(
        kernels: &[Kernel],
        variables: &[Hashed<Variable>],
        in_data: &FxHashSet<usize>,
        widen: bool,
    ) -> Layout {
        let align = |index: usize| {
            let variable = &variables[index];
            let widest = Align::of(variable.ty.size().clamp(1, 16).next_power_of_two());
            if widen { variable.align().max(widest) } else { variable.align() }
        };
        let size = |index: usize| variables[index].ty.size();
        let mut layout =
            Layout { ends: kernels.iter().map(|it| it.reserved.unwrap_or(0)).collect(), ..Layout::default() };
        let mut users = vec![Vec::new(); variables.len()];
        for (number, kernel) in kernels.iter().enumerate() {
            kernel.shared.iter().for_each(|&index| users[index].push(number));
            for &index in kernel.own.iter().chain(&kernel.shared) {
                let Some(address) = absolute_address(&variables[index]) else { continue };
                layout.shared.insert(index, address);
                if kernel.reserved.is_none() {
                    layout.ends[number] = layout.ends[number].max(address.saturating_add(size(index)));
                }
            }
        }
        let is_open = |index: &usize| absolute_address(&variables[*index]).is_none();
        let (mut fixed, dynamic): (Vec<usize>, Vec<usize>) = (0..variables.len())
            .filter(|index| !users[*index].is_empty() && is_open(index))
            .partition(|&index| size(index) > 0);
        // What many kernels share goes first, which leaves the fewest holes.
        fixed.sort_by_key(|&index| (Reverse(users[index].len()), Reverse(align(index))));
        for index in fixed {
            let address = align(index).round_up(layout.common_end(&users[index]));
            let leaves_hole =
                users[index].iter().any(|&user| align(index).round_up(layout.ends[user]) != address);
            if leaves_hole && !in_data.contains(&index) {
                continue;
            }
            layout.shared.insert(index, address);
            users[index].iter().for_each(|&user| layout.ends[user] = address.saturating_add(size(index)));
        }
        for (kernel, end) in kernels.iter().zip(&mut layout.ends) {
            let varying = kernel.shared.iter().filter(|index| !layout.shared.contains_key(index));
            let mut own: Vec<usize> = kernel
                .own
                .iter()
                .chain(varying)
                .copied()
                .filter(|index| is_open(index) && size(*index) > 0)
                .collect();
            own.sort_by_key(|&index| (Reverse(align(index)), index));
            let place = |index: usize| {
                let address = align(index).round_up(*end);
                *end = address.saturating_add(size(index));
                (index, address)
            };
            layout.own.push(own.into_iter().map(place).collect());
        }
        let is_dynamic = |index: &usize| is_open(index) && size(*index) == 0;
        let dynamic_of =
            |kernel: &Kernel| kernel.own.iter().chain(&kernel.shared).copied().filter(is_dynamic).collect();
        let dynamic_of: Vec<Vec<usize>> = kernels.iter().map(dynamic_of).collect();
        layout.place_dynamic(&dynamic_of, in_data, &align);
        for index in dynamic.into_iter().filter(|index| !in_data.contains(index)) {
            let address = layout.ends[users[index][0]];
            if users[index].iter().all(|&user| layout.ends[user] == address) {
                layout.shared.insert(index, address);
            }
        }
        layout
    }

    /// All dynamic variables of a kernel have one address, at which its static LDS is made to end. Kernels that share one
    /// whose address is in an initializer are padded to the same size.
    fn place_dynamic(
        &mut self,
        dynamic_of: &[Vec<usize>],
        in_data: &FxHashSet<usize>,
        align: &dyn Fn(usize) -> Align,
    ) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (kernel, index) in dynamic_of
                .iter()
                .enumerate()
                .flat_map(|(kernel, all)| all.iter().map(move |&index| (kernel, index)))
            {
                let shared = in_data.contains(&index);
                let common = self.shared.get(&index).copied().filter(|_| shared).unwrap_or(0);
                let address = align(index).round_up(self.ends[kernel].max(common));
                changed |= std::mem::replace(&mut self.ends[kernel], address) != address;
                let known = if shared { &mut self.shared } else { &mut self.own[kernel] };
                changed |= known.insert(index, address) != Some(address);
            }
        }
    }

    fn common_end(&self, kernels: &[usize]) -> u64 {
        kernels.iter().map(|&kernel| self.ends[kernel]).max().unwrap_or(0)
    }
}

fn absolute_address(variable: &Variable) -> Option<u64> {
    u64::try_from(variable.symbol.metadata.get("absolute_symbol")?.operands().first()?.as_int()?).ok()
}

/// A plain number, or an offset into the one variable that stands for all of LDS.
fn address_constant(offset: u64, plain: bool) -> Constant {
    let (pointer, offset) = (Type::ptr(space::LDS), Constant::int(Type::I32, offset.into()));
    match Constant::global(BLOCK.into(), space::LDS) {
        _ if plain => Constant::expr(Op::IntToPtr, Flags::empty(), pointer, vec![offset]),
        block if offset.is_zero() => block,
        block => Constant::expr(Op::Gep(Type::I8), Flags::empty(), pointer, vec![block, offset]),
    }
}

fn block(size: u64) -> Variable {
    let range =
        Metadata::node(None, [0, 1].map(|bound| Metadata::constant(Constant::int(Type::I32, bound))).into());
    let metadata = Attachments::default().with("absolute_symbol", range);
    let symbol = Symbol {
        name: BLOCK.into(),
        linkage: Linkage::Internal,
        space: space::LDS,
        align: Some(Align::of(16)),
        metadata,
        ..Symbol::default()
    };
    let ty = Type::array(Type::I8, size);
    Variable {
        symbol,
        ty,
        initializer: Some(Constant::poison(ty)),
        constant: false,
        externally_initialized: false,
        attrs: Default::default(),
    }
}
