//! HIP's calls, by subject. Layouts and numbers are those of `hip_runtime_api.h`.

mod copy;
mod device;
mod graph;
mod launch;
mod memory;
mod module;
mod occupancy;
mod properties;
mod stream;

pub(crate) use device::DeviceState;
pub(crate) use graph::Graphs;
pub(crate) use launch::Configuration;
pub(crate) use memory::Allocations;
pub(crate) use module::{Modules, Registry};
pub(crate) use stream::Streams;

use crate::calls::Calls;
use crate::error::Result;
use crate::runtime::Runtime;

/// The stream of the calls that take none.
const NULL_STREAM: u64 = 0;

pub(crate) fn calls() -> Calls {
    let mut calls = Calls::default();
    copy::add_calls(&mut calls);
    device::add_calls(&mut calls);
    graph::add_calls(&mut calls);
    launch::add_calls(&mut calls);
    memory::add_calls(&mut calls);
    module::add_calls(&mut calls);
    occupancy::add_calls(&mut calls);
    properties::add_calls(&mut calls);
    stream::add_calls(&mut calls);
    calls
}

/// For a hint about speed, or a wait for work that is already done.
fn succeed(_: &mut Runtime) -> Result {
    Ok(())
}

/// For a query whose answer is always the first of its enumeration.
fn give_zero(rt: &mut Runtime, out: u64) -> Result {
    rt.client.write_int(out, 0)
}
