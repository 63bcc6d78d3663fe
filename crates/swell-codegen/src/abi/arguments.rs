//! The layout of the kernel-argument segment: the explicit arguments, then the hidden ones.

use swell_ir::{Align, Header, PointeeKind, Switch, Type};
use swell_object::ValueKind::{self, *};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArgumentLayout {
    /// One for each parameter.
    pub explicit: Vec<ArgumentSlot>,
    /// Where `llvm.amdgcn.implicitarg.ptr` points.
    pub hidden_start: u64,
    /// 0 if the kernel is known not to read them.
    pub hidden_bytes: u64,
    /// A multiple of 4. Nothing beyond this may be loaded.
    pub size_bytes: u64,
    pub align: Align,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgumentSlot {
    pub offset: u64,
    /// The type in memory, which for a `byref` parameter is what it points to.
    pub ty: Type,
    /// The parameter is the slot's address rather than its content.
    pub by_reference: bool,
}

impl ArgumentLayout {
    pub fn of(header: &Header) -> ArgumentLayout {
        let (mut end, mut max_align) = (0, Align::DWORD);
        let slots = header.params.iter().enumerate().map(|(index, &param)| {
            let attrs = header.attrs.param(index);
            let (ty, align, by_reference) = match attrs.pointee {
                Some((PointeeKind::ByRef, ty)) => (ty, attrs.align.unwrap_or_else(|| ty.align()), true),
                _ => (param, param.align(), false),
            };
            let offset = align.round_up(end);
            // The bound keeps the sum from overflowing; linking refuses a segment anywhere near it.
            (end, max_align) = (offset + ty.size().min(1 << 32), max_align.max(align));
            ArgumentSlot { offset, ty, by_reference }
        });
        let explicit = slots.collect();
        let settings = header.settings();
        let hidden_bytes = if settings.has(Switch::NO_IMPLICIT_ARGUMENTS) {
            0
        } else {
            settings.implicit_argument_bytes.unwrap_or(256)
        };
        let hidden_start = Align::of(8).round_up(end);
        if hidden_bytes != 0 {
            (end, max_align) = (hidden_start + u64::from(hidden_bytes), max_align.max(Align::of(8)));
        }
        let size_bytes = Align::DWORD.round_up(end);
        ArgumentLayout {
            explicit,
            hidden_start,
            hidden_bytes: hidden_bytes.into(),
            size_bytes,
            align: max_align,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct HiddenArgument {
    pub kind: ValueKind,
    /// From [`ArgumentLayout::hidden_start`].
    pub offset: u32,
    pub size: u32,
    /// The function attribute that tells the runtime to leave it out.
    pub unless: Option<Switch>,
}

const fn hidden(kind: ValueKind, offset: u32, size: u32, unless: Option<Switch>) -> HiddenArgument {
    HiddenArgument { kind, offset, size, unless }
}

pub const HIDDEN_ARGUMENTS: [HiddenArgument; 21] = [
    hidden(HiddenBlockCountX, 0, 4, None),
    hidden(HiddenBlockCountY, 4, 4, None),
    hidden(HiddenBlockCountZ, 8, 4, None),
    hidden(HiddenGroupSizeX, 12, 2, None),
    hidden(HiddenGroupSizeY, 14, 2, None),
    hidden(HiddenGroupSizeZ, 16, 2, None),
    hidden(HiddenRemainderX, 18, 2, None),
    hidden(HiddenRemainderY, 20, 2, None),
    hidden(HiddenRemainderZ, 22, 2, None),
    hidden(HiddenGlobalOffsetX, 40, 8, None),
    hidden(HiddenGlobalOffsetY, 48, 8, None),
    hidden(HiddenGlobalOffsetZ, 56, 8, None),
    hidden(HiddenGridDims, 64, 2, None),
    hidden(HiddenPrintfBuffer, 72, 8, None),
    hidden(HiddenHostcallBuffer, 80, 8, Some(Switch::NO_HOSTCALL_PTR)),
    hidden(HiddenMultigridSyncArg, 88, 8, Some(Switch::NO_MULTIGRID_SYNC)),
    hidden(HiddenHeapV1, 96, 8, Some(Switch::NO_HEAP_PTR)),
    hidden(HiddenDefaultQueue, 104, 8, Some(Switch::NO_DEFAULT_QUEUE)),
    hidden(HiddenCompletionAction, 112, 8, Some(Switch::NO_COMPLETION_ACTION)),
    hidden(HiddenDynamicLdsSize, 120, 4, None),
    hidden(HiddenQueuePtr, 200, 8, Some(Switch::NO_QUEUE_PTR)),
];

/// Where a hidden argument is, from [`ArgumentLayout::hidden_start`].
pub fn hidden_offset(kind: ValueKind) -> Option<u32> {
    HIDDEN_ARGUMENTS.iter().find(|argument| argument.kind == kind).map(|argument| argument.offset)
}
