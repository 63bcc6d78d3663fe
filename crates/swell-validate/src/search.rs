//! Looks for launches that the IR defines and that reach as much of the code as they can.
//!
//! Each round tries a number of candidates on the emulator alone. The interpreter, which is far slower, gets
//! those that reach the most unchecked code for their length, and those that fault in a new place. All
//! budgets count instructions, so the outcome does not depend on the machine.

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use swell_emu::{Launch, Observation, Options, Probe, Trial, observe};

use crate::candidate::Candidate;
use crate::compare::{Comparison, compare};
use crate::signature::Signature;
use crate::{Difference, Reach, Subject, Verdict};

const TRIALS_PER_ROUND: usize = 24;
/// The search ends after this many rounds that reach nothing new; or, below half of the code, the second number.
const PATIENCE: [u64; 2] = [6, 16];
/// At the end, up to so many launches are repeated with other data, shapes or arguments.
const REPEATS: usize = 96;
/// In wave instructions: for one run, and for all of a kernel's.
const EMULATOR_BUDGET: [u64; 2] = [200_000, 20_000_000];
const INTERPRETER_BUDGET: [u64; 2] = [2_000_000, 1_000_000];
/// What launches that reach nothing new may take of the latter.
const SPARE_BUDGET: u64 = 400_000;
/// For a launch on which the code faults or does not end, which is mostly the launch's fault.
const DOUBTFUL_BUDGET: u64 = 100_000;
/// What starting the interpreter counts as.
const START_COST: u64 = 1000;

pub(crate) struct Search<'a> {
    subject: &'a Subject<'a>,
    probe: &'a Probe<'a>,
    signature: &'a Signature,
    random: Rng,
    guesses: usize,
    /// The candidates that reached something new on the emulator, and all that they reached.
    promising: Vec<Candidate>,
    seen: FxHashSet<u64>,
    /// The same for those that the interpreter has confirmed.
    confirmed: Vec<Candidate>,
    checked: FxHashSet<u64>,
    /// How often a fault at each place has been put to the interpreter.
    faults: FxHashMap<String, u32>,
    /// How many launches could not be used, by the size of their block. A kernel may assume one size.
    refusals: FxHashMap<u32, u32>,
    emulated: u64,
    interpreted: u64,
    reach: Reach,
    /// The most bytes that one launch has compared.
    most_bytes: usize,
    /// Why a launch could not be used: the reason from the one that got furthest.
    obstacle: (usize, String),
}

type Found = Result<(), Box<Difference>>;

impl<'a> Search<'a> {
    pub fn new(subject: &'a Subject<'a>, probe: &'a Probe<'a>, signature: &'a Signature) -> Search<'a> {
        Search {
            subject,
            probe,
            signature,
            random: Rng::with_seed(subject.seed),
            guesses: 0,
            promising: Vec::new(),
            seen: FxHashSet::default(),
            confirmed: Vec::new(),
            checked: FxHashSet::default(),
            faults: FxHashMap::default(),
            refusals: FxHashMap::default(),
            emulated: 0,
            interpreted: 0,
            reach: Reach::default(),
            most_bytes: 0,
            obstacle: (0, "no launch ran to its end".into()),
        }
    }

    pub fn run(mut self) -> Verdict {
        let instructions = self.probe.instructions();
        self.reach.instructions = instructions.clone().unwrap_or(0);
        match (self.explore(), instructions) {
            (Err(difference), _) => Verdict::Differs(difference),
            (Ok(()), Err(error)) => Verdict::Unchecked(error),
            _ if self.reach.bytes == 0 => Verdict::Unchecked(self.obstacle.1),
            _ => Verdict::Agrees(Reach {
                reached: self.checked.len().min(self.reach.instructions),
                ..self.reach
            }),
        }
    }

    fn explore(&mut self) -> Found {
        let mut idle = 0;
        while idle < PATIENCE[usize::from(self.is_behind())] * self.subject.effort && self.has_budget() {
            let before = self.checked.len();
            self.round()?;
            idle = if self.checked.len() > before { 0 } else { idle + 1 };
        }
        for turn in 0..REPEATS * self.subject.effort as usize {
            if self.confirmed.is_empty() || turn > 0 && !self.has_spare() {
                break;
            }
            let parent = &self.confirmed[self.confirmed.len() - 1 - turn / 3 % self.confirmed.len()];
            let mut candidate = match turn % 3 {
                0 => parent.refilled(&mut self.random),
                1 if let Some(other) = parent.at_constant(self.signature, turn / 3) => other,
                _ => parent.changed(self.signature, &mut self.random),
            };
            let trial = self.try_out(&mut candidate);
            if trial.outcome.is_ok() {
                self.check(&candidate)?;
            }
        }
        Ok(())
    }

    fn is_behind(&self) -> bool {
        self.checked.len() * 2 < self.reach.instructions
    }

    fn has_budget(&self) -> bool {
        let factor = self.subject.effort * if self.is_behind() { 3 } else { 1 };
        self.emulated < EMULATOR_BUDGET[1] * factor && self.interpreted < INTERPRETER_BUDGET[1] * factor
    }

    fn has_spare(&self) -> bool {
        self.interpreted < SPARE_BUDGET * self.subject.effort
    }

    fn round(&mut self) -> Found {
        let (mut ended, mut faulted) = (Vec::new(), Vec::new());
        for _ in 0..TRIALS_PER_ROUND {
            let mut candidate = self.next_candidate();
            let trial = self.try_out(&mut candidate);
            if !trial.reached.is_subset(&self.seen) {
                self.seen.extend(&trial.reached);
                self.promising.push(candidate.clone());
            }
            match trial.outcome {
                Ok(_) if trial.reached.is_subset(&self.checked) && !self.has_spare() => {}
                Ok(_) => {
                    let gain =
                        trial.reached.difference(&self.checked).count() * 64 + trial.reached.len() / 16;
                    // A whole wave shows more than one lane does on the same way.
                    let refusals =
                        self.refusals.get(&candidate.work_items()).map_or(1.0, |&it| f64::from(1 + it));
                    let lanes = f64::from(candidate.work_items().min(64)) / refusals.powi(3);
                    ended.push((gain as f64 * (lanes / (trial.executed as f64 + 4000.0)).sqrt(), candidate));
                }
                Err(fault) => faulted.push((place_of(&fault).to_string(), candidate)),
            }
        }
        ended.sort_by(|a, b| b.0.total_cmp(&a.0));
        let launches = self.reach.launches;
        // The best are often alike, and fail alike.
        for rank in [0, 1, 5, 12] {
            let Some((_, candidate)) = ended.get(rank).filter(|_| self.has_budget()) else { break };
            self.check(candidate)?;
            if self.reach.launches > launches {
                break;
            }
            *self.refusals.entry(candidate.work_items()).or_default() += 1;
        }
        // The code runs on where the IR is undefined, as it is after a shift by too much.
        if let Some((_, best)) =
            ended.first().filter(|_| self.reach.launches == launches && self.has_budget())
        {
            let mut candidate = best.with_small_integers(self.signature, &mut self.random);
            if self.try_out(&mut candidate).outcome.is_ok() {
                self.check(&candidate)?;
            }
        }
        let mut asked = 0;
        for (place, candidate) in faulted {
            let times = self.faults.entry(place).or_default();
            if *times < 3 && asked < 3 {
                (*times, asked) = (*times + 1, asked + 1);
                self.check(&candidate)?;
            }
        }
        Ok(())
    }

    fn next_candidate(&mut self) -> Candidate {
        let parents = if self.random.u8(..3) == 0 || self.confirmed.is_empty() {
            &self.promising
        } else {
            &self.confirmed
        };
        if self.guesses < 12
            || parents.is_empty()
            || self.random.u8(..if self.is_behind() { 3 } else { 8 }) == 0
        {
            self.guesses += 1;
            return Candidate::guess(self.signature, self.guesses - 1, &mut self.random);
        }
        // The later ones got further.
        let parent = self.random.usize(..parents.len()).max(self.random.usize(..parents.len()));
        parents[parent].changed(self.signature, &mut self.random)
    }

    /// Runs a candidate on the emulator, and enlarges the buffers that turn out too small.
    fn try_out(&mut self, candidate: &mut Candidate) -> Trial {
        loop {
            let trial =
                self.emulate(&candidate.launch(self.signature), EMULATOR_BUDGET[0] * self.subject.effort);
            // Filling and copying buffers takes time too.
            self.emulated += candidate.bytes() as u64 / 32;
            if !trial.overrun.is_some_and(|(buffer, needed)| candidate.grow(self.signature, buffer, needed)) {
                return trial;
            }
        }
    }

    fn emulate(&mut self, launch: &Launch, max_instructions: u64) -> Trial {
        let trial = self.probe.run(launch, &Options { max_instructions, ..Options::default() });
        self.emulated += trial.executed;
        trial
    }

    fn interpret(
        &mut self,
        launch: &Launch,
        max_instructions: u64,
        variant: u32,
    ) -> Result<Observation, String> {
        let options = Options { max_instructions, ..Options::default() };
        let (observation, executed) =
            observe(self.subject.input, self.probe.kernel.target(), launch, &options, variant);
        self.interpreted += executed + START_COST;
        observation
    }

    fn check(&mut self, candidate: &Candidate) -> Found {
        let (launch, effort) = (candidate.launch(self.signature), self.subject.effort);
        let mut trial = self.emulate(&launch, EMULATOR_BUDGET[0] * effort);
        let budget = effort * if trial.outcome.is_ok() { INTERPRETER_BUDGET[0] } else { DOUBTFUL_BUDGET };
        let reference = match self.interpret(&launch, budget, 0) {
            Ok(reference) => reference,
            Err(error) => return self.note_obstacle(&trial, error),
        };
        if trial.executed >= EMULATOR_BUDGET[0] * effort {
            // One instruction of the IR may be a long loop, but not this long.
            trial = self.emulate(&launch, 200 * budget);
        }
        let code = trial.outcome.as_ref().map(|outcome| &outcome.buffers[..]).map_err(String::as_str);
        if let Err(fault) = code
            && self.is_beyond_emulator(fault)
        {
            return self.note_obstacle(&trial, fault.into());
        }
        match compare(&launch, &reference, code, &mut |variant| self.interpret(&launch, 2 * budget, variant))
        {
            Comparison::Different(difference) => Err(difference),
            Comparison::Open(reason) => self.note_obstacle(&trial, reason),
            Comparison::Same(compared, written) if compared * 4 < written => {
                self.note_obstacle(&trial, "what it stores is mostly undefined, or depends on a race".into())
            }
            Comparison::Same(compared, written) => {
                // A launch that stores nothing shows only that the code does not either.
                if written == 0 {
                    self.note_obstacle(&trial, "it stores nothing in its buffers".into())?;
                }
                if !trial.reached.is_subset(&self.checked) || compared > self.most_bytes {
                    self.most_bytes = self.most_bytes.max(compared);
                    self.checked.extend(&trial.reached);
                    self.confirmed.push(candidate.clone());
                }
                (self.reach.launches, self.reach.bytes) =
                    (self.reach.launches + 1, self.reach.bytes + compared);
                Ok(())
            }
        }
    }

    /// Whether a fault says nothing against the code. The interpreter's stack is far larger than a GPU's.
    fn is_beyond_emulator(&self, fault: &str) -> bool {
        let has_dynamic_stack = self.probe.kernel.loaded.metadata.uses_dynamic_stack == Some(true);
        fault.contains("the emulator does not have")
            || has_dynamic_stack && fault.contains("bytes of scratch")
    }

    fn note_obstacle(&mut self, trial: &Trial, reason: String) -> Found {
        if trial.reached.len() >= self.obstacle.0 {
            self.obstacle = (trial.reached.len(), reason);
        }
        Ok(())
    }
}

/// The line of a fault that names its instruction, or nothing for one that could be anywhere.
fn place_of(fault: &str) -> &str {
    let place = fault.lines().find(|line| line.starts_with("  at "));
    place.filter(|_| !fault.contains("has not ended")).unwrap_or_default()
}
