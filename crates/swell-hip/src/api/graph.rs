//! Graphs. An executable graph is a copy, whose nodes go by the handles of the original's.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::copy::{Source, Transfer};
use super::launch::KernelLaunch;
use super::stream::Work;
use crate::calls::{Arguments, Calls, Parameter};
use crate::error::{Code, Result};
use crate::runtime::Runtime;

#[derive(Default)]
pub(crate) struct Graphs(FxHashMap<u64, Graph>);

/// The nodes by handle, and so in the order in which they were added.
#[derive(Clone, Default)]
pub(super) struct Graph(BTreeMap<u64, Node>);

#[derive(Clone)]
struct Node {
    work: Work,
    dependencies: BTreeSet<u64>,
}

/// The parameters that each call that adds a node starts with.
struct NewNode {
    out: u64,
    graph: u64,
    dependencies: u64,
    count: u64,
}

impl Parameter for NewNode {
    fn take(arguments: &mut Arguments) -> NewNode {
        let [out, graph, dependencies, count] = std::array::from_fn(|_| u64::take(arguments));
        NewNode { out, graph, dependencies, count }
    }
}

impl Graph {
    /// The work of each node, after that of its dependencies. A cycle is an error.
    pub fn in_order(&self) -> Result<Vec<&Work>> {
        let mut waits: FxHashMap<u64, usize> =
            self.0.iter().map(|(&it, node)| (it, node.dependencies.len())).collect();
        let mut dependents = FxHashMap::<u64, Vec<u64>>::default();
        self.edges().for_each(|(from, to)| dependents.entry(from).or_default().push(to));
        let (mut ready, mut order) = (BTreeSet::from_iter(self.roots()), Vec::new());
        while let Some(handle) = ready.pop_first() {
            order.push(&self.0[&handle].work);
            for dependent in dependents.remove(&handle).unwrap_or_default() {
                let left = waits.entry(dependent).or_default();
                *left -= 1;
                ready.extend((*left == 0).then_some(dependent));
            }
        }
        Code::InvalidValue.unless(order.len() == self.0.len())?;
        Ok(order)
    }

    fn roots(&self) -> impl Iterator<Item = u64> {
        self.0.iter().filter(|(_, node)| node.dependencies.is_empty()).map(|(&handle, _)| handle)
    }

    fn edges(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().flat_map(|(&to, node)| node.dependencies.iter().map(move |&from| (from, to)))
    }

    fn node(&mut self, node: u64) -> Result<&mut Node> {
        Ok(self.0.get_mut(&node).ok_or(Code::InvalidValue)?)
    }
}

impl Graphs {
    fn get(&mut self, graph: u64) -> Result<&mut Graph> {
        Ok(self.0.get_mut(&graph).ok_or(Code::InvalidValue)?)
    }

    /// The graph that `node` was added to, which is older than its executable copies.
    fn home_of(&self, node: u64) -> Result<u64> {
        let holders = self.0.iter().filter(|(_, graph)| graph.0.contains_key(&node));
        Ok(holders.map(|(&handle, _)| handle).min().ok_or(Code::InvalidValue)?)
    }

    fn node(&mut self, node: u64) -> Result<&mut Node> {
        self.get(self.home_of(node)?)?.node(node)
    }
}

impl Runtime<'_> {
    pub(super) fn add_graph(&mut self, graph: Graph) -> u64 {
        let handle = self.new_handle();
        self.graphs.0.insert(handle, graph);
        handle
    }

    pub(super) fn add_node(&mut self, graph: u64, dependencies: Vec<u64>, work: Work) -> Result<u64> {
        let (handle, graph) = (self.new_handle(), self.graphs.get(graph)?);
        Code::InvalidValue.unless(dependencies.iter().all(|node| graph.0.contains_key(node)))?;
        graph.0.insert(handle, Node { work, dependencies: dependencies.into_iter().collect() });
        Ok(handle)
    }
}

type Reader = fn(&mut Runtime, u64) -> Result<Work>;

/// For each kind of node that one parameter describes: the calls that add it, change it, and change it in an
/// executable graph.
#[rustfmt::skip]
const KINDS: [([&str; 3], Reader); 7] = [
    (["hipGraphAddKernelNode", "hipGraphKernelNodeSetParams", "hipGraphExecKernelNodeSetParams"],
        |rt, parameters| KernelLaunch::read_node(rt, parameters).map(Work::Launch)),
    (["hipGraphAddMemcpyNode", "hipGraphMemcpyNodeSetParams", "hipGraphExecMemcpyNodeSetParams"],
        |rt, parameters| Transfer::read_copy(rt, parameters).map(Work::Transfer)),
    (["hipGraphAddMemsetNode", "hipGraphMemsetNodeSetParams", "hipGraphExecMemsetNodeSetParams"],
        |rt, parameters| Transfer::read_fill(rt, parameters).map(Work::Transfer)),
    (["hipGraphAddHostNode", "hipGraphHostNodeSetParams", "hipGraphExecHostNodeSetParams"],
        |rt, parameters| rt.client.read_words(parameters, 2).map(|it| Work::Callback(it[0], [it[1], 0, 0]))),
    (["hipGraphAddChildGraphNode", "", "hipGraphExecChildGraphNodeSetParams"],
        |rt, graph| Ok(Work::Graph(rt.graphs.get(graph)?.clone()))),
    (["hipGraphAddEventRecordNode", "hipGraphEventRecordNodeSetEvent", "hipGraphExecEventRecordNodeSetEvent"],
        |_, event| Ok(Work::Record(event))),
    (["hipGraphAddEventWaitNode", "hipGraphEventWaitNodeSetEvent", "hipGraphExecEventWaitNodeSetEvent"],
        |_, _| Ok(Work::Wait)),
];

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add("hipGraphCreate", |rt: &mut Runtime, out: u64| give_graph(rt, out, Graph::default()));
    calls.add("hipGraphDestroy hipGraphExecDestroy", |rt: &mut Runtime, graph: u64| {
        Code::InvalidValue.unless(rt.graphs.0.remove(&graph).is_some())
    });
    calls.add("hipGraphClone", clone);
    calls.add(
        "hipGraphInstantiate hipGraphInstantiateWithFlags",
        |rt: &mut Runtime, out: u64, graph: u64| {
            let graph = rt.graphs.get(graph)?.clone();
            graph.in_order()?;
            give_graph(rt, out, graph)
        },
    );
    calls.add("hipGraphLaunch", |rt: &mut Runtime, graph: u64, stream: u64| {
        let work = Work::Graph(rt.graphs.get(graph)?.clone());
        rt.submit(stream, work)
    });
    calls.add("hipGraphUpload", |rt: &mut Runtime, graph: u64| rt.graphs.get(graph).map(|_| ()));
    calls.add("hipGraphExecUpdate", update);

    for ([adds, changes, changes_executable], read) in KINDS {
        calls.add(adds, move |rt: &mut Runtime, node: NewNode, parameter: u64| {
            read(rt, parameter).and_then(|work| add(rt, node, work))
        });
        calls.add(changes, move |rt: &mut Runtime, node: u64, parameter: u64| {
            read(rt, parameter).and_then(|work| change(rt.graphs.node(node)?, work))
        });
        calls.add(changes_executable, move |rt: &mut Runtime, graph: u64, node: u64, parameter: u64| {
            read(rt, parameter).and_then(|work| change(rt.graphs.get(graph)?.node(node)?, work))
        });
    }
    calls.add("hipGraphAddEmptyNode", |rt: &mut Runtime, node: NewNode| add(rt, node, Work::Nothing));
    calls.add(
        "hipGraphAddMemcpyNode1D",
        |rt: &mut Runtime, node: NewNode, to: u64, from: u64, size: u64, kind: u32| {
            add(rt, node, Work::Transfer(Transfer::copy(to, from, size, kind)?))
        },
    );
    calls.add("hipGraphAddDependencies", add_dependencies);

    calls.add("hipGraphGetNodes", |rt: &mut Runtime, graph: u64, out: u64, count: u64| {
        let nodes = Vec::from_iter(rt.graphs.get(graph)?.0.keys().copied());
        give_list(rt, &nodes, out, count)
    });
    calls.add("hipGraphGetRootNodes", |rt: &mut Runtime, graph: u64, out: u64, count: u64| {
        let nodes = Vec::from_iter(rt.graphs.get(graph)?.roots());
        give_list(rt, &nodes, out, count)
    });
    calls.add("hipGraphNodeGetDependencies", |rt: &mut Runtime, node: u64, out: u64, count: u64| {
        let nodes = Vec::from_iter(rt.graphs.node(node)?.dependencies.iter().copied());
        give_list(rt, &nodes, out, count)
    });
    calls.add("hipGraphGetEdges", |rt: &mut Runtime, graph: u64, from: u64, to: u64, count: u64| {
        let (starts, ends): (Vec<_>, Vec<_>) = rt.graphs.get(graph)?.edges().unzip();
        give_list(rt, &starts, from, count).and_then(|()| give_list(rt, &ends, to, count))
    });
    calls.add("hipGraphNodeGetType", |rt: &mut Runtime, node: u64, out: u64| {
        rt.client.write_int(out, node_type(&rt.graphs.node(node)?.work))
    });
}

/// A `hipGraphNodeType`.
fn node_type(work: &Work) -> u32 {
    match work {
        Work::Launch(_) => 0,
        Work::Transfer(Transfer { from: Source::Memory(_), .. }) => 1,
        Work::Transfer(_) => 2,
        Work::Callback(..) => 3,
        Work::Graph(_) => 4,
        Work::Nothing => 5,
        Work::Wait => 6,
        Work::Record(_) => 7,
    }
}

fn give_graph(rt: &mut Runtime, out: u64, graph: Graph) -> Result {
    let handle = rt.add_graph(graph);
    rt.client.write_word(out, handle)
}

/// Without a place for the list, only counts it.
fn give_list(rt: &Runtime, list: &[u64], out: u64, count: u64) -> Result {
    let room = if out == 0 { list.len() } else { rt.client.read_word(count)? as usize };
    let list = &list[..room.min(list.len())];
    rt.client.offer(out, &Vec::from_iter(list.iter().flat_map(|handle| handle.to_le_bytes())))?;
    rt.client.write_word(count, list.len() as u64)
}

fn add(rt: &mut Runtime, node: NewNode, work: Work) -> Result {
    Code::InvalidValue.unless(node.out != 0)?;
    let handle = rt.add_node(node.graph, rt.client.read_words(node.dependencies, node.count)?, work)?;
    rt.client.write_word(node.out, handle)
}

fn change(node: &mut Node, work: Work) -> Result {
    Code::InvalidValue.unless(node_type(&node.work) == node_type(&work))?;
    node.work = work;
    Ok(())
}

fn add_dependencies(rt: &mut Runtime, graph: u64, from: u64, to: u64, count: u64) -> Result {
    let graph = rt.graphs.get(graph)?;
    for (from, to) in rt.client.read_words(from, count)?.into_iter().zip(rt.client.read_words(to, count)?) {
        Code::InvalidValue
            .unless(graph.0.contains_key(&from) && graph.node(to)?.dependencies.insert(from))?;
    }
    Ok(())
}

/// `graph` with `handles` for its nodes, in order.
fn renamed(graph: &Graph, handles: impl Iterator<Item = u64>) -> Graph {
    let new: FxHashMap<u64, u64> = graph.0.keys().copied().zip(handles).collect();
    let rename = |(handle, node): (&u64, &Node)| {
        let dependencies = node.dependencies.iter().map(|it| new[it]).collect();
        (new[handle], Node { work: node.work.clone(), dependencies })
    };
    Graph(graph.0.iter().map(rename).collect())
}

fn clone(rt: &mut Runtime, out: u64, graph: u64) -> Result {
    let original = rt.graphs.get(graph)?.clone();
    let copy = renamed(&original, std::iter::repeat_with(|| rt.new_handle()));
    give_graph(rt, out, copy)
}

fn update(rt: &mut Runtime, executable: u64, graph: u64, error_node: u64, result: u64) -> Result {
    const TOPOLOGY_CHANGED: u32 = 2;
    const NODE_TYPE_CHANGED: u32 = 3;
    let (new, old) = (rt.graphs.get(graph)?.clone(), rt.graphs.get(executable)?);
    let new = (new.0.len() == old.0.len()).then(|| renamed(&new, old.0.keys().copied()));
    let types = |graph: &Graph| Vec::from_iter(graph.0.values().map(|node| node_type(&node.work)));
    let outcome = match new.filter(|new| new.edges().eq(old.edges())) {
        None => TOPOLOGY_CHANGED,
        Some(new) if types(&new) != types(old) => NODE_TYPE_CHANGED,
        Some(new) => {
            *old = new;
            0
        }
    };
    rt.client.offer(error_node, &[0; 8])?;
    rt.client.write_int(result, outcome)?;
    Code::GraphExecUpdateFailure.unless(outcome == 0)
}
