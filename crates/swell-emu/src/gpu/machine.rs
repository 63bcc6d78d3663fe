//! Runs a workgroup. Its waves take turns, and every instruction takes effect at once.

use std::collections::VecDeque;

use swell_isa::{Opcode, Unit};

use super::program::{Action, Cursor, Program, Step};
use super::setup::Setup;
use super::strict::{Sharing, Watch};
use super::timing::{Event, Model};
use super::trails::{Trail, Trails};
use super::vector::{self, whole::Rows};
use super::wave::{State, Wave};
use super::{Notes, Touch};
use crate::alu::{Lanes, lanes_of};
use crate::dispatch::coordinates;
use crate::draft::Draft;
use crate::memory::{Global, GlobalMemory, Memory, Scratch};
use crate::simd::Simd;
use crate::{Device, Fault, HostCall, Launch, Options};

/// What the workgroups of a launch have in common.
pub(super) struct Job<'p> {
    pub program: &'p Program<'p>,
    pub launch: &'p Launch,
    pub options: &'p Options,
    pub setup: Setup,
    /// As a workgroup finds it.
    pub lds: Vec<u8>,
    pub start_time: u64,
}

/// What one thread needs to run workgroups.
pub(super) struct Machine<'p> {
    job: &'p Job<'p>,
    pub options: Options,
    pub tally: Tally,
    pub model: Option<Model<'p>>,
    trails: Trails<'p>,
    simd: Option<Simd>,
    lanes: Box<Lanes>,
    rows: Box<Rows>,
    /// What the current instruction accessed.
    touched: Vec<Touch>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub executed: u64,
    /// Those that are `wave_instructions`.
    pub counted: u64,
}

/// What lies outside the workgroup.
pub(super) enum Backing<'a, 'h> {
    Device(&'a mut Device, &'a mut Option<HostCall<'h>>),
    Draft(&'a GlobalMemory, &'a mut Draft),
}

struct Workgroup<'p> {
    id: [u32; 3],
    lds: Vec<u8>,
    sharing: Sharing<'p>,
}

/// A workgroup between two rounds.
struct Running<'p> {
    group: Workgroup<'p>,
    waves: Vec<Resident<'p>>,
    order: Vec<usize>,
    random: fastrand::Rng,
}

/// A wave, with all that belongs to it.
struct Resident<'p> {
    wave: Wave,
    cursor: Cursor<'p>,
    scratch: Scratch,
    watch: Option<Watch<'p>>,
    trail: Trail<'p>,
    events: Vec<Event<'p>>,
}

impl<'p> Machine<'p> {
    pub fn new(job: &'p Job<'p>, model: Option<Model<'p>>) -> Machine<'p> {
        Machine {
            job,
            options: *job.options,
            tally: Tally::default(),
            model,
            trails: Trails::new(job.program, job.setup.entry()),
            simd: Simd::detect(),
            lanes: Box::default(),
            rows: Box::default(),
            touched: Vec::new(),
        }
    }

    pub fn run_workgroup(&mut self, index: u64, backing: &mut Backing) -> Result<(), String> {
        let mut running = self.start_workgroup(index);
        while self.run_round(&mut running, backing)? {}
        Ok(())
    }

    /// For a cooperative launch: the workgroups take turns too.
    pub fn run_together(&mut self, workgroups: u64, backing: &mut Backing) -> Result<(), String> {
        const MAX_WAVES: u64 = 1 << 12;
        if workgroups.saturating_mul(self.job.setup.waves() as u64) > MAX_WAVES {
            return Err(format!("a cooperative launch has at most {MAX_WAVES} waves"));
        }
        let mut queue = VecDeque::from_iter((0..workgroups).map(|index| self.start_workgroup(index)));
        while let Some(mut running) = queue.pop_front() {
            if self.run_round(&mut running, backing)? {
                queue.push_back(running);
            }
        }
        Ok(())
    }

    fn start_workgroup(&self, index: u64) -> Running<'p> {
        let Job { program: Program { target, registers, .. }, launch, options, setup, lds, .. } = self.job;
        let (id, sharing) =
            (coordinates(index, launch.grid), Sharing::new(if options.races { lds.len() } else { 0 }));
        let resident = |wave| Resident {
            wave: setup.wave(id, wave),
            cursor: Cursor::default(),
            scratch: Scratch::new(target.wave_size() as usize, setup.scratch_bytes),
            watch: options.strict.then(|| Watch::without_hazards(target, registers.total, setup.waves() > 1)),
            trail: Trail::default(),
            events: Vec::new(),
        };
        Running {
            group: Workgroup { id, lds: lds.clone(), sharing },
            waves: (0..setup.waves()).map(resident).collect(),
            order: (0..setup.waves()).collect(),
            random: fastrand::Rng::with_seed(options.seed ^ index << 32),
        }
    }

    /// Gives each wave a turn, and says whether any is left.
    fn run_round(&mut self, running: &mut Running<'p>, backing: &mut Backing) -> Result<bool, String> {
        let Running { group, waves, order, random } = running;
        let turn = self.job.options.next_round(order, random);
        for &index in &*order {
            self.run_turn(group, &mut waves[index], turn, backing)?;
        }
        if waves.iter().all(|Resident { wave, .. }| wave.signalled || wave.state == State::Ended) {
            group.sharing.pass_barrier();
            for Resident { wave, .. } in waves.iter_mut().filter(|it| it.wave.state != State::Ended) {
                (wave.signalled, wave.state) = (false, State::Running);
            }
        }
        let goes_on = waves.iter().any(|resident| resident.wave.state != State::Ended);
        if !goes_on && let Some(model) = &mut self.model {
            model.add_workgroup(waves.drain(..).map(|resident| resident.events).collect());
        }
        Ok(goes_on)
    }

    fn run_turn(
        &mut self,
        group: &mut Workgroup<'p>,
        resident: &mut Resident<'p>,
        turn: u32,
        backing: &mut Backing,
    ) -> Result<(), String> {
        self.options.check_stop(self.job.launch)?;
        let (program, mut cursor) = (self.job.program, resident.cursor);
        let is_observed = self.options.trace || self.model.is_some() || backing.notes().is_some();
        for _ in 0..turn {
            if resident.wave.state != State::Running {
                break;
            }
            let pc = resident.wave.pc;
            let step = cursor.next(program, pc).map_err(Fault::from);
            if let Err(fault) =
                step.and_then(|step| self.run_step(step, group, resident, backing, is_observed))
            {
                return Err(self.describe(fault, pc, group, &resident.wave));
            }
        }
        resident.cursor = cursor;
        Ok(())
    }

    #[inline(always)]
    fn run_step(
        &mut self,
        step: &'p Step,
        group: &mut Workgroup<'p>,
        resident: &mut Resident<'p>,
        backing: &mut Backing,
        is_observed: bool,
    ) -> Result<(), Fault> {
        let Resident { wave, scratch, watch, trail, events, .. } = resident;
        self.options.count_instruction(&mut self.tally.executed)?;
        self.tally.counted += u64::from(step.is_counted);
        let mut is_watched = false;
        if let Some(watch) = watch {
            is_watched = !watch.skips(step);
            if is_watched {
                watch.before(step)?;
            }
            self.trails.advance(trail, step)?;
        }
        let exec = if is_observed { wave.exec() } else { 0 };
        if exec != 0
            && step.is_counted
            && let Some(notes) = backing.notes()
        {
            notes.reached.insert(wave.pc);
        }
        self.touched.clear();
        wave.pc += step.size;
        let (next, instruction) = (wave.pc, step.instruction());
        match &step.action {
            Some(Action::Vector(first, second)) => {
                let whole =
                    |simd| vector::whole::execute(simd, first, second.as_deref(), wave, &mut self.rows);
                if !self.simd.is_some_and(whole) {
                    vector::execute(first, second.as_deref(), wave, &mut self.lanes);
                }
            }
            Some(Action::Lanes(operation)) => operation.execute(instruction, wave),
            Some(Action::Control(control)) => {
                if control.depends_on_time() {
                    backing.let_time_pass(step)?;
                }
                control.execute(
                    instruction,
                    wave,
                    &mut self.lanes,
                    self.job.start_time + self.tally.executed,
                )?
            }
            Some(Action::Access(access)) => {
                let mut memory = Memory { global: backing.global(), lds: &mut group.lds, scratch };
                let is_checked =
                    group.sharing.checks_loads() || watch.as_ref().is_some_and(Watch::checks_loads);
                let touched = (&mut self.touched, self.model.is_some() || is_checked);
                if !self
                    .simd
                    .is_some_and(|simd| access.execute_whole(simd, instruction, wave, &mut memory, touched))
                {
                    access.execute(instruction, wave, &mut memory, &mut self.touched)?;
                }
                group.sharing.access(step, wave.index, &self.touched, &group.lds)?;
            }
            Some(Action::Image(access)) => {
                let mut memory = Memory { global: backing.global(), lds: &mut group.lds, scratch };
                access.execute(wave, &mut memory, &mut self.touched)?;
                group.sharing.access(step, wave.index, &self.touched, &group.lds)?;
            }
            None => {
                let shown = instruction.display(&self.job.program.target);
                return Err(format!("the emulator does not have `{shown}`").into());
            }
        }
        if is_observed && self.options.trace {
            trace(step, exec, group, wave);
        }
        if let Some(watch) = watch {
            if is_watched {
                watch.after(step, wave.index, &self.touched, &mut group.sharing)?;
            }
            if wave.pc != next {
                self.trails.jump(trail, wave.pc)?;
            }
        }
        if is_observed && self.model.is_some() {
            events.push(Event::new(step, &self.touched, wave.pc != next));
        }
        Ok(())
    }

    #[cold]
    fn describe(&self, fault: Fault, pc: u64, group: &Workgroup, wave: &Wave) -> String {
        let Job { program, launch, .. } = self.job;
        let lane = fault.lane.or_else(|| lanes_of(wave.exec()).next()).unwrap_or(0);
        let step = Cursor::default().next(program, pc);
        let mut place = step.map_or_else(|_| program.locate(pc).to_string(), Step::to_string);
        for position in program.object.source_positions(pc.wrapping_sub(program.base)) {
            place += &format!("\n  from {position}");
        }
        fault.describe(launch, &place, group.id, wave.index, wave.index * wave.lanes + lane)
    }
}

impl Backing<'_, '_> {
    #[inline]
    fn global(&mut self) -> Global<'_> {
        match self {
            Backing::Device(device, _) => Global::Direct(&mut device.memory),
            Backing::Draft(global, draft) => Global::Draft(global, draft),
        }
    }

    fn notes(&mut self) -> Option<&mut Notes> {
        match self {
            Backing::Device(device, _) => device.notes.as_mut(),
            Backing::Draft(..) => None,
        }
    }

    /// For a step that reads a clock or sleeps.
    fn let_time_pass(&mut self, step: &Step) -> Result<(), String> {
        match self {
            Backing::Device(device, Some(host)) if step.opcode() == Opcode::S_SLEEP => host(device),
            Backing::Device(..) => Ok(()),
            Backing::Draft(..) => Err("a draft has no place in time".into()),
        }
    }
}

#[cold]
fn trace(step: &Step, exec: u64, group: &Workgroup, wave: &Wave) {
    let [x, y, z] = group.id;
    let mut line = format!("[{x},{y},{z}/{}] {step}", wave.index);
    if matches!(step.unit, Unit::Valu | Unit::Vmem | Unit::Lds) {
        line += &format!("  exec={exec:x}");
    }
    for &reg in &step.writes {
        line += &if reg.is_scalar() {
            format!("  {reg}={:x}", wave.sgprs[usize::from(reg.0)])
        } else {
            let values = lanes_of(exec).map(|lane| format!("{:x}", wave.vgpr(reg, 0)[lane]));
            format!("  {reg}={}", crate::lane_list(values.collect()))
        };
    }
    crate::trace(line);
}
