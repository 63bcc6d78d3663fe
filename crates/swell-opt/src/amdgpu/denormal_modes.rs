//! Tells each function the denormal mode that it will run in.
//!
//! A kernel's descriptor sets the mode for all that the kernel calls, whatever those functions declare. One that can
//! be reached in several modes becomes `dynamic`, and selection gives it code that is right in each.

use swell_ir::{DenormalMode, Header, Module, key};
use swell_pass::ModuleContext;

use crate::ipo::call_graph::CallGraph;

/// For most floats, and for those of single precision.
type Modes = [DenormalMode; 2];

pub fn propagate(module: &mut Module, cx: &ModuleContext, graph: &CallGraph, components: &[Vec<usize>]) {
    let declared: Vec<Modes> = module.functions.values().map(|function| declared(&function.header)).collect();
    let is_kernel = |index: usize| module.functions[index].header.is_kernel();
    let kernels = (0..declared.len()).filter(|&index| is_kernel(index));
    let of_any_kernel = kernels.fold(None, |all, index| meet(all, Some(declared[index])));
    let mut found: Vec<Option<Modes>> = vec![None; declared.len()];
    let mut changes = Vec::new();
    for component in components.iter().rev() {
        let mut modes = None;
        for &index in component {
            modes = meet(modes, found[index]);
            if is_kernel(index) || !graph.knows_callers(module, index) {
                modes = meet(modes, Some(declared[index]));
            }
            if graph.address_taken[index] && !is_kernel(index) {
                modes = meet(modes, of_any_kernel);
            }
        }
        for &index in component {
            graph.callees[index].iter().for_each(|&callee| found[callee] = meet(found[callee], modes));
            let is_defined = module.functions[index].body.is_some();
            if let Some(modes) =
                modes.filter(|&modes| modes != declared[index] && is_defined && !is_kernel(index))
            {
                changes.push((index, modes));
            }
        }
    }
    for (index, modes) in changes {
        module.functions[index].header =
            cx.edited_header(&module.functions[index], modes, |header, modes| {
                for (key, mode) in [key::DENORMALS, key::DENORMALS_F32].into_iter().zip(modes) {
                    header.attrs.function.set_text(key, Some(&mode.to_string()));
                }
            });
    }
}

fn declared(header: &Header) -> Modes {
    [header.settings().denormals, header.settings().denormals_f32]
}

fn meet(a: Option<Modes>, b: Option<Modes>) -> Option<Modes> {
    let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
    Some([0, 1].map(|kind| if a[kind] == b[kind] { a[kind] } else { DenormalMode::DYNAMIC }))
}
