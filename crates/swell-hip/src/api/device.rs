//! The one device: which GPU it is, its limits, its context, and the last error.

use swell_isa::Target;

use super::{give_zero, succeed};
use crate::calls::Calls;
use crate::error::{Code, Result};
use crate::runtime::Runtime;

/// For a program that holds no code when it first asks.
const DEFAULT_GPU: &str = "gfx1100";
/// The handle of the device's only context.
const CONTEXT: u64 = 0x26ff_0000_0000;
const PCI_BUS_ID: &str = "0000:00:00.0";
const MAX_STACK_BYTES: u64 = 128 << 10;

pub(crate) struct DeviceState {
    gpu: Option<Target>,
    flags: u32,
    /// In the order of `hipLimit_t`: the stack, printf's buffer and the heap.
    limits: [u64; 3],
}

impl Default for DeviceState {
    fn default() -> DeviceState {
        DeviceState { gpu: None, flags: 0, limits: [1024, 1 << 20, 8 << 20] }
    }
}

impl DeviceState {
    pub fn stack_bytes(&self) -> u32 {
        self.limits[0] as u32
    }
}

impl Runtime<'_> {
    /// It is chosen on first use, when the program has registered its code.
    pub fn gpu(&mut self) -> Target {
        let gpu = self.state.gpu.or(self.server.settings.gpu).or_else(|| self.first_registered_gpu());
        *self.state.gpu.insert(gpu.unwrap_or_else(|| Target::from_name(DEFAULT_GPU).expect("a known GPU")))
    }
}

pub(super) fn check_device(device: u32) -> Result {
    Code::InvalidDevice.unless(device == 0)
}

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add("hipInit", |_: &mut Runtime, flags: u32| Code::InvalidValue.unless(flags == 0));
    calls.add("hipDriverGetVersion hipRuntimeGetVersion", |rt: &mut Runtime, out: u64| {
        rt.client.write_int(out, if rt.is_hip_5 { 50_700_000 } else { 70_100_000 })
    });
    calls.add("hipGetDeviceCount", |rt: &mut Runtime, out: u64| rt.client.write_int(out, 1));
    calls.add(
        "hipGetDevice hipCtxGetDevice hipChooseDevice hipChooseDeviceR0000 hipChooseDeviceR0600",
        give_zero,
    );
    calls.add("hipSetDevice hipDevicePrimaryCtxRelease", |_: &mut Runtime, device: u32| check_device(device));
    calls.add("hipDeviceGet", |rt: &mut Runtime, out: u64, device: u32| {
        check_device(device).and_then(|()| give_zero(rt, out))
    });
    calls.add("hipDeviceCanAccessPeer", |rt: &mut Runtime, out: u64, device: u32, peer: u32| {
        check_device(device | peer).and_then(|()| give_zero(rt, out))
    });
    calls.add("hipDeviceEnablePeerAccess hipDeviceDisablePeerAccess", |_: &mut Runtime| check_device(1));
    calls.add("hipDeviceGetPCIBusId", |rt: &mut Runtime, out: u64, size: u32, device: u32| {
        check_device(device).and_then(|()| give_text(rt, out, size, PCI_BUS_ID))
    });
    calls.add("hipDeviceGetByPCIBusId", |rt: &mut Runtime, out: u64, id: u64| {
        Code::InvalidValue.unless(rt.client.read_name(id)? == PCI_BUS_ID).and_then(|()| give_zero(rt, out))
    });
    calls.add("hipSetDeviceFlags", |rt: &mut Runtime, flags: u32| {
        Code::InvalidValue.unless(flags < 0x20).map(|()| rt.state.flags = flags)
    });
    calls.add("hipGetDeviceFlags", |rt: &mut Runtime, out: u64| rt.client.write_int(out, rt.state.flags));
    calls.add("hipDeviceGetLimit", |rt: &mut Runtime, out: u64, limit: u32| {
        rt.client.write_word(out, *rt.state.limits.get(limit as usize).ok_or(Code::UnsupportedLimit)?)
    });
    calls.add("hipDeviceSetLimit", set_limit);
    calls.add("hipDeviceReset", reset);
    calls.add(
        "hipDeviceSynchronize hipCtxSynchronize hipDeviceSetCacheConfig hipDeviceSetSharedMemConfig",
        succeed,
    );
    calls.add("hipDeviceGetCacheConfig hipDeviceGetSharedMemConfig", give_zero);

    calls.add(
        "hipCtxCreate hipCtxGetCurrent hipCtxPopCurrent hipDevicePrimaryCtxRetain",
        |rt: &mut Runtime, out: u64| rt.client.offer(out, &CONTEXT.to_le_bytes()),
    );
    calls.add("hipCtxDestroy hipCtxPushCurrent hipCtxSetCurrent", |_: &mut Runtime, context: u64| {
        Code::InvalidValue.unless(context == CONTEXT || context == 0)
    });

    calls.add("hipGetLastError hipExtGetLastError", |rt: &mut Runtime| {
        Ok(u64::from(std::mem::take(&mut rt.thread().last_error)))
    });
    calls.add("hipPeekAtLastError", |rt: &mut Runtime| Ok(u64::from(rt.thread().last_error)));
    calls.add("hipGetErrorName", |rt: &mut Runtime, code: u32| rt.string(&Code::describe(code).0));
    calls.add("hipGetErrorString", |rt: &mut Runtime, code: u32| rt.string(Code::describe(code).1));
    calls.add("hipDrvGetErrorName", |rt: &mut Runtime, code: u32, out: u64| {
        rt.string(&Code::describe(code).0).and_then(|name| rt.client.write_word(out, name))
    });
    calls.add("hipDrvGetErrorString", |rt: &mut Runtime, code: u32, out: u64| {
        rt.string(Code::describe(code).1).and_then(|text| rt.client.write_word(out, text))
    });
}

/// Stores as much of `text` as fits in `size` bytes with its terminator.
pub(super) fn give_text(rt: &Runtime, out: u64, size: u32, text: &str) -> Result {
    Code::InvalidValue.unless(size as i32 > 0)?;
    rt.client.write(out, &[&text.as_bytes()[..text.len().min(size as usize - 1)], &[0]].concat())
}

fn set_limit(rt: &mut Runtime, limit: u32, value: u64) -> Result {
    Code::InvalidValue.unless(limit != 0 || value <= MAX_STACK_BYTES)?;
    *rt.state.limits.get_mut(limit as usize).ok_or(Code::UnsupportedLimit)? = value;
    Ok(())
}

fn reset(rt: &mut Runtime) -> Result {
    rt.free_all()?;
    rt.unload_all();
    std::mem::take(&mut rt.services).release(&mut rt.device);
    (rt.streams, rt.graphs) = Default::default();
    rt.state = DeviceState { gpu: rt.state.gpu, ..DeviceState::default() };
    Ok(())
}
