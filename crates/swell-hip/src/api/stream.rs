//! Streams and events. Work is done as it is submitted, unless its stream is capturing it into a graph.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::NULL_STREAM;
use super::copy::Transfer;
use super::graph::Graph;
use super::launch::KernelLaunch;
use crate::calls::Calls;
use crate::error::{Code, Result};
use crate::runtime::Runtime;

/// The null stream, `hipStreamLegacy` and `hipStreamPerThread`.
const BUILT_IN_STREAMS: [u64; 3] = [NULL_STREAM, 1, 2];
const DISABLE_TIMING: u32 = 2;

#[derive(Clone)]
pub(super) enum Work {
    Launch(KernelLaunch),
    Transfer(Transfer),
    /// A function of the program, and its arguments.
    Callback(u64, [u64; 3]),
    Record(u64),
    /// For an event, which is always recorded by then.
    Wait,
    Graph(Graph),
    Nothing,
}

pub(crate) struct Streams {
    streams: FxHashMap<u64, Stream>,
    events: FxHashMap<u64, Event>,
}

#[derive(Default)]
pub(super) struct Stream {
    flags: u32,
    priority: u32,
    pub capture: Option<Capture>,
    /// Whether the capture began here, and did not spread here through an event.
    began_capture: bool,
}

#[derive(Clone)]
pub(super) struct Capture {
    graph: u64,
    /// The nodes that the next one depends on.
    last_nodes: Vec<u64>,
}

#[derive(Default)]
struct Event {
    flags: u32,
    time: Option<Instant>,
    capture: Option<Capture>,
}

impl Default for Streams {
    fn default() -> Streams {
        let streams = BUILT_IN_STREAMS.into_iter().map(|handle| (handle, Stream::default())).collect();
        Streams { streams, events: FxHashMap::default() }
    }
}

impl Streams {
    pub(super) fn get(&mut self, stream: u64) -> Result<&mut Stream> {
        Ok(self.streams.get_mut(&stream).ok_or(Code::InvalidHandle)?)
    }

    fn event(&mut self, event: u64) -> Result<&mut Event> {
        Ok(self.events.get_mut(&event).ok_or(Code::InvalidHandle)?)
    }
}

impl Runtime<'_> {
    pub(super) fn submit(&mut self, stream: u64, work: Work) -> Result {
        let Some(Capture { graph, last_nodes }) = self.streams.get(stream)?.capture.clone() else {
            return self.perform(&work);
        };
        let last_nodes = vec![self.add_node(graph, last_nodes, work)?];
        self.streams.get(stream)?.capture = Some(Capture { graph, last_nodes });
        Ok(())
    }

    pub(super) fn perform(&mut self, work: &Work) -> Result {
        match work {
            Work::Launch(launch) => launch.perform(self),
            Work::Transfer(transfer) => transfer.perform(self),
            Work::Callback(function, arguments) => self.call_back(*function, *arguments),
            Work::Record(event) => self.streams.event(*event).map(|it| it.time = Some(Instant::now())),
            Work::Graph(graph) => graph.in_order()?.into_iter().try_for_each(|work| self.perform(work)),
            Work::Wait | Work::Nothing => Ok(()),
        }
    }
}

pub(super) fn add_calls(calls: &mut Calls) {
    calls.add("hipStreamCreate hipExtStreamCreateWithCUMask", |rt: &mut Runtime, out: u64| {
        create(rt, out, 0, 0)
    });
    calls.add("hipStreamCreateWithFlags", |rt: &mut Runtime, out: u64, flags: u32| create(rt, out, flags, 0));
    calls.add("hipStreamCreateWithPriority", create);
    calls.add("hipStreamDestroy", |rt: &mut Runtime, stream: u64| {
        Code::InvalidHandle
            .unless(!BUILT_IN_STREAMS.contains(&stream) && rt.streams.streams.remove(&stream).is_some())
    });
    calls.add("hipStreamSynchronize hipStreamQuery", |rt: &mut Runtime, stream: u64| {
        Code::StreamCaptureUnsupported.unless(rt.streams.get(stream)?.capture.is_none())
    });
    calls.add("hipStreamGetFlags", |rt: &mut Runtime, stream: u64, out: u64| {
        rt.client.write_int(out, rt.streams.get(stream)?.flags)
    });
    calls.add("hipStreamGetPriority", |rt: &mut Runtime, stream: u64, out: u64| {
        rt.client.write_int(out, rt.streams.get(stream)?.priority)
    });
    calls.add("hipStreamGetDevice", |rt: &mut Runtime, stream: u64, out: u64| {
        rt.streams.get(stream).and_then(|_| rt.client.write_int(out, 0))
    });
    calls.add("hipStreamGetId", |rt: &mut Runtime, stream: u64, out: u64| {
        rt.streams.get(stream).and_then(|_| rt.client.write_word(out, stream))
    });
    calls.add("hipGetStreamDeviceId", |rt: &mut Runtime, stream: u64| {
        Ok(rt.streams.get(stream).map_or(u64::MAX, |_| 0))
    });
    calls.add("hipDeviceGetStreamPriorityRange", |rt: &mut Runtime, least: u64, greatest: u64| {
        rt.client.offer(least, &1i32.to_le_bytes())?;
        rt.client.offer(greatest, &(-1i32).to_le_bytes())
    });
    calls.add(
        "hipStreamAddCallback",
        |rt: &mut Runtime, stream: u64, function: u64, data: u64, flags: u32| {
            Code::InvalidValue.unless(function != 0 && flags == 0)?;
            rt.submit(stream, Work::Callback(function, [stream, 0, data]))
        },
    );
    calls.add("hipLaunchHostFunc", |rt: &mut Runtime, stream: u64, function: u64, data: u64| {
        Code::InvalidValue.unless(function != 0)?;
        rt.submit(stream, Work::Callback(function, [data, 0, 0]))
    });

    calls.add("hipEventCreate", |rt: &mut Runtime, out: u64| create_event(rt, out, 0));
    calls.add("hipEventCreateWithFlags", create_event);
    calls.add("hipEventDestroy", |rt: &mut Runtime, event: u64| {
        Code::InvalidHandle.unless(rt.streams.events.remove(&event).is_some())
    });
    calls.add("hipEventRecord hipEventRecordWithFlags", record);
    calls.add("hipEventSynchronize hipEventQuery", |rt: &mut Runtime, event: u64| {
        rt.streams.event(event).map(|_| ())
    });
    calls.add("hipEventElapsedTime", elapsed_time);
    calls.add("hipStreamWaitEvent", wait_for_event);

    calls.add("hipStreamBeginCapture", begin_capture);
    calls.add("hipStreamEndCapture", end_capture);
    calls.add("hipStreamIsCapturing", |rt: &mut Runtime, stream: u64, status: u64| {
        capture_info(rt, stream, status, 0)
    });
    calls.add("hipStreamGetCaptureInfo", capture_info);
    calls.add("hipThreadExchangeStreamCaptureMode", |rt: &mut Runtime, mode: u64| {
        let new = crate::client::u32_at(&rt.client.read(mode, 4)?, 0);
        let old = std::mem::replace(&mut rt.thread().capture_mode, new);
        rt.client.write_int(mode, old)
    });
}

fn create(rt: &mut Runtime, out: u64, flags: u32, priority: u32) -> Result {
    Code::InvalidValue.unless(flags <= 1)?;
    let (handle, priority) = (rt.give_handle(out)?, (priority as i32).clamp(-1, 1) as u32);
    rt.streams.streams.insert(handle, Stream { flags, priority, ..Stream::default() });
    Ok(())
}

fn create_event(rt: &mut Runtime, out: u64, flags: u32) -> Result {
    let handle = rt.give_handle(out)?;
    rt.streams.events.insert(handle, Event { flags, ..Event::default() });
    Ok(())
}

pub(super) fn record(rt: &mut Runtime, event: u64, stream: u64) -> Result {
    let capture = rt.streams.get(stream)?.capture.clone();
    let event = rt.streams.event(event)?;
    (event.time, event.capture) = (capture.is_none().then(Instant::now), capture);
    Ok(())
}

/// The time that the emulator took, which says nothing of a GPU.
fn elapsed_time(rt: &mut Runtime, out: u64, start: u64, stop: u64) -> Result {
    let mut time = |event| -> Result<Instant> {
        let event = rt.streams.event(event)?;
        Ok(event.time.filter(|_| event.flags & DISABLE_TIMING == 0).ok_or(Code::InvalidHandle)?)
    };
    let (start, stop) = (time(start)?, time(stop)?);
    let seconds = (stop - start).as_secs_f32() - (start - stop).as_secs_f32();
    rt.client.write(out, &(seconds * 1000.0).to_le_bytes())
}

/// A capture spreads to a stream that waits for one of its events.
fn wait_for_event(rt: &mut Runtime, stream: u64, event: u64) -> Result {
    let (recorded, stream) = (rt.streams.event(event)?.capture.clone(), rt.streams.get(stream)?);
    match (&mut stream.capture, recorded) {
        (Some(capture), Some(recorded)) => {
            Code::StreamCaptureMerge.unless(capture.graph == recorded.graph)?;
            capture.last_nodes.extend(recorded.last_nodes);
        }
        (capture @ None, recorded) => *capture = recorded,
        (Some(_), None) => {}
    }
    Ok(())
}

fn begin_capture(rt: &mut Runtime, stream: u64) -> Result {
    Code::StreamCaptureUnsupported.unless(stream > 1)?;
    Code::IllegalState.unless(rt.streams.get(stream)?.capture.is_none())?;
    let graph = rt.add_graph(Graph::default());
    let stream = rt.streams.get(stream)?;
    (stream.capture, stream.began_capture) = (Some(Capture { graph, last_nodes: Vec::new() }), true);
    Ok(())
}

fn end_capture(rt: &mut Runtime, stream: u64, out: u64) -> Result {
    let stream = rt.streams.get(stream)?;
    let graph = stream.capture.as_ref().ok_or(Code::IllegalState)?.graph;
    Code::StreamCaptureUnmatched.unless(std::mem::take(&mut stream.began_capture))?;
    let Streams { streams, events } = &mut rt.streams;
    let captures =
        streams.values_mut().map(|it| &mut it.capture).chain(events.values_mut().map(|it| &mut it.capture));
    for capture in captures {
        capture.take_if(|capture| capture.graph == graph);
    }
    rt.client.write_word(out, graph)
}

fn capture_info(rt: &mut Runtime, stream: u64, status: u64, id: u64) -> Result {
    let graph = rt.streams.get(stream)?.capture.as_ref().map(|capture| capture.graph);
    rt.client.write_int(status, graph.is_some().into())?;
    graph.map_or(Ok(()), |graph| rt.client.offer(id, &graph.to_le_bytes()))
}
