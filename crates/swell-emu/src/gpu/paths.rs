//! Checks waits and hazards along every path through a code object, without running it.
//!
//! The strict emulator's watch is taken down both sides of each branch. A path ends where it brings
//! nothing that an earlier one has not: every load that it has outstanding, and every hazard that it
//! has open, was there before and at least as young. So each report is about a path that exists.
//!
//! A call whose target is not computed just before it may reach any function that is not a kernel.
//! A return may reach any call that may have reached its function.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_isa::{Flags, Opcode, Operand, Target};
use swell_object::{CodeObject, Field};

use super::program::{Cursor, Program, Registers, Step};
use super::strict::{Concern, Watch};
use super::target_of;
use crate::Device;

/// Checks the code in `bytes`, and gives the number of its instructions. Only kernels tell the wave size,
/// so a function that none of them reaches is checked if they agree on it.
pub fn check_paths(bytes: &[u8]) -> Result<usize, String> {
    let object = CodeObject::read(bytes)?;
    object.check_loadable()?;
    let kernels: FxHashSet<u64> = object.kernels.iter().map(|kernel| kernel.entry()).collect();
    let mut instructions = 0;
    for is_wave32 in [false, true] {
        let alike =
            || object.kernels.iter().filter(|it| it.descriptor.has(Field::WAVEFRONT_SIZE32) == is_wave32);
        let Some(first) = alike().next() else { continue };
        let target = target_of(&object, &first.descriptor)?;
        let program = Program::new(&object, Registers::ALL, target, Device::default().load(&object)?);
        let callable = object.functions.iter().map(|it| it.address).filter(|it| !kernels.contains(it));
        let at = |address: u64| address.wrapping_add(program.base);
        let mut entries: Vec<u64> = alike().map(|kernel| at(kernel.entry())).collect();
        if entries.len() == object.kernels.len() {
            entries.extend(callable.clone().map(at));
        }
        let graph = Graph::of(&program, &entries, callable.map(at).collect())?;
        let vgprs = alike().map(|kernel| Registers::of(&kernel.descriptor, &target).total);
        graph.explore(
            &target,
            entries.iter().copied().zip(vgprs.chain(std::iter::repeat(Registers::ALL.total))),
        )?;
        instructions += graph.steps.len();
    }
    Ok(instructions)
}

/// How many instructions a wave could reach from `entry`, of those that `wave_instructions` counts.
pub(super) fn count_reachable(program: &Program, entry: u64) -> Result<usize, String> {
    let kernels: FxHashSet<u64> = program.object.kernels.iter().map(|kernel| kernel.entry()).collect();
    let callable = program.object.functions.iter().map(|it| it.address).filter(|it| !kernels.contains(it));
    let at = |address: u64| address.wrapping_add(program.base);
    // A call of an unknown function is taken to reach those that need more registers too.
    let program = Program::new(program.object, Registers::ALL, program.target, program.base);
    let graph = Graph::of(&program, &[at(entry)], callable.map(at).collect())?;
    Ok(graph.steps.values().filter(|(step, _)| step.is_counted).count())
}

/// Where a path can be. The order is that of exploring: it finishes the paths into a place first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Point {
    At(u64),
    /// On the way into an unknown function.
    Calling,
    /// On the way out of the function at an address.
    Returning(u64),
    /// On the way back to a call that any function may return to.
    ReturningAnywhere,
}

#[derive(Default)]
struct Graph<'p> {
    /// What is at each address that can be reached, and what can follow it.
    steps: FxHashMap<u64, (&'p Step, [Option<Point>; 2])>,
    /// The places where paths can meet.
    joins: FxHashSet<Point>,
    /// In order of address.
    functions: Vec<u64>,
    /// What follows the calls, by their `Point::Returning` or `Point::ReturningAnywhere`.
    after_calls: FxHashMap<Point, Vec<u64>>,
}

impl<'p> Graph<'p> {
    fn of(program: &'p Program, entries: &[u64], mut functions: Vec<u64>) -> Result<Graph<'p>, String> {
        functions.sort_unstable();
        let mut graph = Graph { functions, ..Graph::default() };
        let mut pending: Vec<Point> = entries.iter().map(|&pc| Point::At(pc)).collect();
        let (mut has_calls, mut tail_callers) = (false, Vec::new());
        while let Some(point) = pending.pop() {
            let Point::At(mut pc) = point else {
                if point == Point::Calling && !std::mem::replace(&mut has_calls, true) {
                    pending.extend(graph.functions.iter().map(|&pc| Point::At(pc)));
                }
                continue;
            };
            let home = Point::Returning(graph.function_at(pc));
            let (mut cursor, mut computed) = (Cursor::default(), None);
            while !graph.steps.contains_key(&pc) {
                let step = cursor
                    .next(program, pc)
                    .map_err(|error| format!("{error}\n  at {}", program.locate(pc)))?;
                let next = pc + step.size;
                let [onward, jump] = successors(program, step, (pc, home), &mut computed);
                graph.steps.insert(pc, (step, [onward, jump]));
                graph.joins.extend(jump);
                pending.extend(jump);
                // A call that never returns may be the last instruction of its function.
                if step.opcode().is(Flags::CALL) && program.is_same_function(pc, next) {
                    let callee = match jump {
                        Some(Point::At(callee)) => Point::Returning(graph.function_at(callee)),
                        _ => Point::ReturningAnywhere,
                    };
                    graph.after_calls.entry(callee).or_default().push(next);
                    pending.push(Point::At(next));
                } else if jump == Some(Point::Calling)
                    || matches!(jump, Some(Point::At(target)) if !program.is_same_function(pc, target))
                {
                    tail_callers.push(home);
                }
                pc = if onward.is_some() { next } else { pc };
            }
        }
        for function in tail_callers {
            let calls = graph.after_calls.remove(&function).unwrap_or_default();
            graph.after_calls.entry(Point::ReturningAnywhere).or_default().extend(calls);
        }
        Ok(graph)
    }

    fn function_at(&self, pc: u64) -> u64 {
        self.functions[..self.functions.partition_point(|&start| start <= pc)].last().copied().unwrap_or(0)
    }

    /// Each entry comes with the number of vector registers that its waves own.
    fn explore(
        &self,
        target: &Target,
        mut entries: impl Iterator<Item = (u64, usize)>,
    ) -> Result<(), String> {
        let mut seen: FxHashMap<Point, FxHashMap<Concern, u32>> = FxHashMap::default();
        let mut is_new = |point: Point, watch: &Watch| {
            let mut is_new = !seen.contains_key(&point);
            let known = seen.entry(point).or_default();
            watch.for_each_concern(&mut |concern, age| {
                let youngest = known.entry(concern).or_insert(u32::MAX);
                is_new |= age < *youngest;
                *youngest = age.min(*youngest);
            });
            is_new
        };
        let mut pending: BTreeMap<Point, Vec<Rc<Watch>>> = BTreeMap::new();
        let mut start = || {
            entries.next().map(|(pc, vgprs)| (Point::At(pc), vec![Rc::new(Watch::new(target, vgprs, false))]))
        };
        while let Some((point, watches)) = pending.pop_first().or_else(&mut start) {
            for mut watch in watches {
                let onward: Vec<Point> = match point {
                    Point::At(pc) => {
                        self.follow(pc, Rc::make_mut(&mut watch))?.into_iter().flatten().collect()
                    }
                    Point::Calling => self.functions.iter().map(|&pc| Point::At(pc)).collect(),
                    Point::Returning(_) | Point::ReturningAnywhere => {
                        let calls =
                            self.after_calls.get(&point).into_iter().flatten().map(|&pc| Point::At(pc));
                        calls
                            .chain((point != Point::ReturningAnywhere).then_some(Point::ReturningAnywhere))
                            .collect()
                    }
                };
                for next in onward.into_iter().filter(|&next| is_new(next, &watch)) {
                    pending.entry(next).or_default().push(watch.clone());
                }
            }
        }
        Ok(())
    }

    /// Takes a watch to the end of a block, and gives what follows that.
    fn follow(&self, mut pc: u64, watch: &mut Watch<'p>) -> Result<[Option<Point>; 2], String> {
        loop {
            let (step, onward) = self.steps[&pc];
            watch.foresee(step).map_err(|reason| format!("{reason}\n  at {step}"))?;
            match onward {
                [Some(point @ Point::At(next)), None] if !self.joins.contains(&point) => pc = next,
                _ => return Ok(onward),
            }
        }
    }
}

/// The next instruction, if a wave can go on to it, and where it can jump. `computed` follows the
/// address that a long branch or a call builds: `s_getpc_b64`, and a literal added to its low half.
fn successors(
    program: &Program,
    step: &Step,
    (pc, returning): (u64, Point),
    computed: &mut Option<(Operand, u64)>,
) -> [Option<Point>; 2] {
    let (instruction, opcode, next) = (step.instruction(), step.opcode(), pc + step.size);
    let known = computed.filter(|(pair, _)| instruction.sources.first() == Some(pair)).map(|it| it.1);
    match (opcode, &instruction.sources[..], computed.as_mut()) {
        (Opcode::S_GETPC_B64, ..) => *computed = Some((instruction.defs[0], next)),
        (Opcode::S_ADD_U32, &[low, Operand::Literal(offset)], Some((pair, address)))
            if low.reg() == pair.reg() =>
        {
            *address = address.wrapping_add_signed((offset as i32).into());
        }
        (Opcode::S_ADDC_U32 | Opcode::S_SEXT_I32_I16, ..) => {}
        (_, _, Some((pair, _))) if instruction.defs.iter().any(|def| def.overlaps(*pair)) => *computed = None,
        _ => {}
    }
    let jump = match opcode {
        _ if opcode.is(Flags::BRANCH) => {
            Some(Point::At(next.wrapping_add_signed(i64::from(instruction.modifiers.imm as i16) * 4)))
        }
        _ if opcode.is(Flags::CALL) => Some(known.map_or(Point::Calling, Point::At)),
        Opcode::S_SETPC_B64 => Some(match known {
            Some(address) => Point::At(address),
            None if instruction.sources[0] == Operand::sgpr(30, 2) => returning,
            _ => Point::Calling,
        }),
        _ => None,
    };
    // Code ends without a jump where the IR was unreachable.
    let goes_on = !opcode.is(Flags::JUMP | Flags::CALL) && program.is_same_function(pc, next);
    [goes_on.then_some(Point::At(next)), jump]
}
