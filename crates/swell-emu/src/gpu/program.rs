//! Decodes the instructions of a code object once, a run at a time, when a wave first reaches them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use swell_isa::{
    Feature, Flags, Format, Implicit, Instruction, Opcode, Operand, Packet, Reg, Target, Unit, Waits,
};
use swell_object::{CodeObject, Field, KernelDescriptor};

use super::access::Access;
use super::control::Control;
use super::images::ImageAccess;
use super::lanes::LaneOperation;
use super::strict::{FewRegisters, Left, Queue, is_watched, queues};
use super::vector::Vector;
use crate::device::MAX_IMAGE_BYTES;

const OUTSIDE: &str = "the wave has jumped out of the code";

pub(super) struct Program<'a> {
    pub object: &'a CodeObject<'a>,
    pub target: Target,
    pub base: u64,
    pub registers: Registers,
    /// Addresses in the object.
    code_start: u64,
    code_end: u64,
    pages: Vec<OnceLock<Box<Page>>>,
    /// Of the function that ran first, for its steps to share.
    first_name: OnceLock<Arc<str>>,
}

/// For each of its dwords, the steps from there to the next jump or the end of the page. A jump into the
/// middle of a run decodes the rest again, so pages are short.
type Page = [OnceLock<Box<[Step]>>; PAGE_DWORDS];
const PAGE_DWORDS: usize = 64;
const PAGE_BYTES: u64 = 4 * PAGE_DWORDS as u64;

/// What is left of a run. It is empty after each jump.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor<'p>(&'p [Step]);

impl<'p> Cursor<'p> {
    /// The step at `pc`, which is where the last one left off.
    #[inline(always)]
    pub fn next(&mut self, program: &'p Program, pc: u64) -> Result<&'p Step, String> {
        let run = if self.0.is_empty() { program.run(pc)? } else { self.0 };
        self.0 = &run[1..];
        Ok(&run[0])
    }
}

/// The vector registers that the descriptor asks for.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub total: usize,
    /// The AGPRs follow these.
    pub vgprs: usize,
}

impl Registers {
    pub const ALL: Registers = Registers { total: 512, vgprs: 256 };

    pub fn of(descriptor: &KernelDescriptor, target: &Target) -> Registers {
        let total = (descriptor.get(Field::GRANULATED_VGPR_COUNT) as usize + 1)
            * target.vgpr_encoding_granule() as usize;
        if target.has(Feature::Agprs) && !target.has(Feature::UnifiedRegisterFile) {
            return Registers { total: 2 * total, vgprs: total };
        }
        let vgprs = if target.has(Feature::Agprs) {
            (descriptor.get(Field::ACCUM_OFFSET) as usize + 1) * 4
        } else {
            256
        };
        Registers { total, vgprs: vgprs.min(total) }
    }
}

type RegisterList = SmallVec<[Reg; 8]>;

/// What a wave issues at once, ready to execute. Long kernels do not fit the host's cache, so what every
/// execution needs comes first, and together.
#[repr(C, align(64))]
pub(super) struct Step {
    pub size: u64,
    pub unit: Unit,
    /// Whether it is one of the `wave_instructions`.
    pub is_counted: bool,
    /// Whether the strict checks care for more than its registers.
    pub is_watched: bool,
    /// What it reads and writes, unless those are too scattered.
    pub registers: Option<FewRegisters>,
    /// `None` if the emulator does not have the instruction.
    pub action: Option<Action>,
    pub waits: Option<Waits>,
    /// What those leave unfinished.
    pub left: Left,
    /// The counters' queues that it joins.
    pub queues: [Option<Queue>; 2],
    /// With the implicit ones.
    pub reads: RegisterList,
    pub writes: RegisterList,
    pub packet: Packet,
    target: Target,
    pub location: Location,
}

/// An offset in a function, or else an address.
#[derive(Default, PartialEq)]
pub(super) struct Location(Option<Arc<str>>, u64);

pub(super) enum Action {
    Vector(Vector, Option<Box<Vector>>),
    Lanes(LaneOperation),
    Control(Control),
    Access(Access),
    Image(ImageAccess),
}

impl<'a> Program<'a> {
    /// For `object` as loaded at `base`.
    pub fn new(object: &'a CodeObject<'a>, registers: Registers, target: Target, base: u64) -> Program<'a> {
        let code = || object.segments.iter().filter(|segment| segment.executable);
        let code_start = code().map(|segment| segment.address).min().unwrap_or(0);
        let code_end = code().map(|segment| segment.address + segment.bytes.len() as u64).max().unwrap_or(0);
        let pages = (code_start..code_end).step_by(PAGE_BYTES as usize).map(|_| OnceLock::new()).collect();
        Program { object, target, base, registers, code_start, code_end, pages, first_name: OnceLock::new() }
    }

    /// At least one step.
    #[inline]
    fn run(&self, pc: u64) -> Result<&[Step], String> {
        let offset = pc.wrapping_sub(self.base).wrapping_sub(self.code_start);
        let page = self.pages.get((offset / PAGE_BYTES) as usize).filter(|_| offset.is_multiple_of(4));
        let page = page.ok_or(OUTSIDE)?.get_or_init(|| Box::new([const { OnceLock::new() }; PAGE_DWORDS]));
        let slot = &page[offset as usize / 4 % PAGE_DWORDS];
        if let Some(run) = slot.get() {
            return Ok(run);
        }
        let run = self.decode_run(pc, PAGE_BYTES - offset % PAGE_BYTES)?;
        Ok(slot.get_or_init(|| run))
    }

    pub fn locate(&self, pc: u64) -> Location {
        let address = pc.wrapping_sub(self.base);
        let Some(function) = self.object.function_at(address).filter(|_| address < MAX_IMAGE_BYTES) else {
            return Location(None, pc);
        };
        let is_same = |name: &&Arc<str>| ***name == *function.name;
        let name = Some(self.first_name.get_or_init(|| (*function.name).into())).filter(is_same).cloned();
        Location(name.or_else(|| Some((*function.name).into())), address - function.address)
    }

    /// Whether `other` lies in the function that holds `pc`. Without symbols, it does.
    pub fn is_same_function(&self, pc: u64, other: u64) -> bool {
        let function = self.object.function_at(pc.wrapping_sub(self.base)).filter(|it| it.size > 0);
        function.is_none_or(|it| other.wrapping_sub(self.base).wrapping_sub(it.address) < it.size)
    }

    /// A fault in a later instruction only ends the run, since a wave may never get there.
    #[cold]
    fn decode_run(&self, pc: u64, most_bytes: u64) -> Result<Box<[Step]>, String> {
        let mut packets = SmallVec::<[_; PAGE_DWORDS]>::new();
        let mut bytes = 0;
        while bytes < most_bytes {
            let (packet, size) = match self.decode(pc + bytes) {
                Ok(decoded) => decoded,
                Err(error) if bytes == 0 => return Err(error),
                Err(_) => break,
            };
            let jumps = packet.first.opcode.is(Flags::BRANCH | Flags::JUMP | Flags::CALL);
            packets.push((packet, size, self.locate(pc + bytes)));
            bytes = if jumps { most_bytes } else { bytes + size as u64 };
        }
        Ok(packets
            .into_iter()
            .map(|(packet, size, place)| Step::new(packet, size, self.target, place))
            .collect())
    }

    fn decode(&self, pc: u64) -> Result<(Packet, usize), String> {
        if pc - self.base >= self.code_end {
            return Err(OUTSIDE.into());
        }
        let target = self.target;
        let (packet, size) = swell_isa::decode(&target, self.object.bytes_from(pc - self.base))
            .map_err(|error| error.to_string())?;
        for instruction in packet.instructions() {
            let refuse = |reason: &str| format!("`{}` {reason}", instruction.display(&target));
            self.check_registers(instruction).map_err(|reason| refuse(&reason))?;
        }
        Ok((packet, size))
    }

    fn check_registers(&self, instruction: &Instruction) -> Result<(), String> {
        let Registers { total, vgprs } = self.registers;
        for operand in instruction.defs.iter().chain(&instruction.sources) {
            let &Operand::Reg(reg, dwords) = operand else { continue };
            let (limit, file) = if reg.is_agpr() { (total - vgprs, "AGPRs") } else { (vgprs, "VGPRs") };
            if !reg.is_scalar() && usize::from(reg.index()) + usize::from(dwords) > limit {
                return Err(format!("uses more than the {limit} {file} that the kernel descriptor asks for"));
            }
            let needs_alignment =
                if reg.is_scalar() { reg.0 < 124 } else { self.target.has(Feature::AlignedVgprTuples) };
            if needs_alignment && dwords > 1 && reg.0 % 2 == 1 {
                return Err("has a register tuple that is not aligned".into());
            }
        }
        Ok(())
    }
}

/// How to execute a packet, if the emulator knows.
pub(super) fn plan(packet: &Packet, target: &Target) -> Option<Action> {
    let first = &packet.first;
    if let Some(operation) = LaneOperation::plan(first, target) {
        return Some(Action::Lanes(operation));
    }
    match first.opcode.unit() {
        Unit::Valu if !first.defs.is_empty() || !first.sources.is_empty() => {
            let second = packet.second.as_ref().map(|second| Vector::plan(second, target).map(Box::new));
            Some(Action::Vector(
                Vector::plan(first, target)?,
                second.map_or(Some(None), |second| second.map(Some))?,
            ))
        }
        _ if first.opcode.format() == Format::Image => {
            ImageAccess::plan(first, target.generation()).map(Action::Image)
        }
        _ if first.opcode.is(Flags::UPDATES) => None,
        _ if first.opcode.is(Flags::LOAD | Flags::STORE | Flags::ATOMIC) => {
            Access::plan(first).map(Action::Access)
        }
        _ => Control::plan(first).map(Action::Control),
    }
}

fn list_registers(
    instruction: &Instruction,
    target: &Target,
    reads: &mut RegisterList,
    writes: &mut RegisterList,
) {
    let info = instruction.opcode.info();
    let registers = |operand: Operand| operand.reg_numbers().map(|number| Reg(number as u16));
    let implicit = [
        (Implicit::EXEC, target.exec()),
        (Implicit::VCC, target.vcc()),
        (Implicit::M0, Operand::Reg(Reg::M0, 1)),
        (Implicit::SCC, Operand::Reg(Reg::SCC, 1)),
    ];
    for (flag, operand) in implicit {
        reads.extend(registers(operand).filter(|_| info.reads.contains(flag)));
        writes.extend(registers(operand).filter(|_| info.writes.contains(flag)));
    }
    // A load into half a register leaves the other half alone, rather than reading it.
    let merges = |index: usize| {
        instruction.opcode.is(Flags::LOAD) && info.format != Format::Smem && info.tied_source() == Some(index)
    };
    let sources = instruction.sources.iter().enumerate().filter(|&(index, _)| !merges(index));
    reads.extend(sources.flat_map(|(_, &source)| registers(source)));
    writes.extend(instruction.defs.iter().flat_map(|&def| registers(def)));
    if instruction.opcode.is(Flags::EXCHANGE) {
        reads.extend(registers(instruction.defs[0]));
        writes.extend(registers(instruction.sources[0]));
    }
}

impl Step {
    pub fn new(packet: Packet, size: usize, target: Target, location: Location) -> Step {
        let (mut reads, mut writes) = (RegisterList::new(), RegisterList::new());
        for instruction in packet.instructions() {
            list_registers(instruction, &target, &mut reads, &mut writes);
        }
        let (first, opcode) = (&packet.first, packet.first.opcode);
        let action = plan(&packet, &target);
        let is_padding = matches!(opcode, Opcode::S_DELAY_ALU | Opcode::S_CLAUSE | Opcode::S_NOP);
        let waits = Waits::of(opcode, first.modifiers.imm, &target)
            .or((opcode == Opcode::S_WAIT_IDLE).then_some(Waits::ALL));
        let is_counted = !is_padding && !opcode.name().starts_with("s_wait");
        let mut step = Step {
            is_watched: false,
            registers: FewRegisters::of(reads.iter().chain(&writes)),
            action,
            size: size as u64,
            unit: opcode.unit(),
            reads,
            writes,
            waits,
            left: Left::by(waits.unwrap_or(Waits::NONE)),
            queues: [None; 2],
            is_counted,
            packet,
            target,
            location,
        };
        step.queues = queues(&step, &target);
        step.is_watched = is_watched(&step, &target);
        step
    }

    #[inline]
    pub fn instruction(&self) -> &Instruction {
        &self.packet.first
    }

    #[inline]
    pub fn opcode(&self) -> Opcode {
        self.packet.first.opcode
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.packet.display(&self.target))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location(Some(function), offset) => write!(f, "{function}+{offset:#x}"),
            Location(None, address) => write!(f, "address {address:#x}"),
        }
    }
}
