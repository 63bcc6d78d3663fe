//! The graph of references between a module's symbols, and its strongly connected components.

use swell_ir::{Module, Name};

/// Calls `visit` on each mention of a global in the definition of a function, variable or alias.
pub fn for_each_reference_of(module: &Module, name: &Name, visit: &mut dyn FnMut(&Name)) {
    if let Some(function) = module.functions.get(name) {
        function.body.iter().for_each(|body| body.for_each_global(visit));
    } else if let Some(variable) = module.variables.get(name) {
        variable.initializer.iter().for_each(|value| value.for_each_global(visit));
    } else if let Some(alias) = module.aliases.get(name) {
        alias.target.for_each_global(visit);
    }
}

/// The strongly connected components of a graph, each after all that it reaches. This is Tarjan's
/// algorithm with a stack of its own.
pub fn components(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    let mut low = vec![UNSEEN; edges.len()];
    let (mut components, mut open) = (Vec::new(), Vec::new());
    // Each entry is a node, its next edge and its place in `open`, counted from 1.
    let mut path: Vec<(usize, usize, usize)> = Vec::new();
    for root in 0..edges.len() {
        let mut entering = (low[root] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = entering.take() {
                open.push(node);
                low[node] = open.len();
                path.push((node, 0, open.len()));
            }
            let Some((node, edge, place)) = path.last_mut() else { break };
            match edges[*node].get(*edge) {
                Some(&next) if low[next] == UNSEEN => entering = Some(next),
                Some(&next) => {
                    low[*node] = low[*node].min(low[next]);
                    *edge += 1;
                }
                None => {
                    if low[*node] == *place {
                        let component = open.split_off(*place - 1);
                        component.iter().for_each(|&member| low[member] = DONE);
                        components.push(component);
                    }
                    path.pop();
                }
            }
        }
    }
    components
}

#[cfg(test)]
mod tests {
    #[test]
    fn components_come_after_what_they_reach() {
        let edges = [vec![1, 4], vec![2], vec![1, 3], vec![3], vec![2], vec![0]];
        assert_eq!(super::components(&edges), [vec![3], vec![1, 2], vec![4], vec![0], vec![5]]);
    }
}
