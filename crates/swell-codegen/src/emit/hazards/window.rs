//! Hazards that pass with time. An instruction opens a window on some registers, later ones close it
//! bit by bit, and one that may not run while it is open gets the rule's cure.

use std::ops::Range;

use swell_isa::{Opcode, Target};

use super::dependency::VALU_VGPR_WRITES;
use super::rules::{RULES, Remedy, Rule};
use crate::emit::dataflow::{self, Forward};
use crate::emit::item::{Code, Item};

pub(super) fn avoid(code: &mut Code) {
    let applies = |rule: &&Rule| {
        (rule.applies)(&code.target)
            && (!code.is_kernel || code.items().any(|it| (rule.concerns)(it) || it.leaves_function()))
    };
    let rules: Vec<&Rule> = RULES.iter().filter(applies).collect();
    if !rules.is_empty() {
        dataflow::run(
            &mut Windows { target: code.target, rules, open: Vec::new() },
            &mut code.blocks,
            Vec::new(),
        );
    }
}

/// An open window. Those that differ only in age are one at a join.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Window {
    rule: u8,
    pub opener: Opcode,
    /// What else the rule wants to remember of the instruction that opened it.
    pub tag: u8,
    first: u16,
    end: u16,
}

impl Window {
    pub fn regs(self) -> Range<usize> {
        self.first.into()..self.end.into()
    }
}

struct Windows {
    target: Target,
    rules: Vec<&'static Rule>,
    /// Each with its age.
    open: Vec<(Window, u8)>,
}

impl Windows {
    /// Adds to the item's cure what the open windows call for.
    fn cure(&self, item: &mut Item) {
        for &(window, age) in &self.open {
            let rule = self.rules[usize::from(window.rule)];
            // The other function knows nothing of this one's windows.
            let needed = match item.leaves_function() {
                true => (rule.length)(&self.target, window)
                    .saturating_sub(u8::from(rule.remedy == Remedy::WaitStates)),
                false if (rule.concerns)(item) => (rule.distance)(&self.target, window, item),
                false => 0,
            };
            match rule.remedy {
                _ if needed <= age => {}
                Remedy::WaitStates => item.cure.wait_states = item.cure.wait_states.max(needed - age),
                Remedy::VectorNop => item.cure.vector_nop = true,
                Remedy::DrainVectorWrites => item.cure.dependencies |= VALU_VGPR_WRITES,
            }
        }
    }
}

impl Forward for Windows {
    type State = Vec<(Window, u8)>;

    fn restore(&mut self, state: &Self::State) {
        self.open.clone_from(state);
    }

    fn step(&mut self, item: &mut Item) {
        if item.is_empty() {
            return;
        }
        self.cure(item);
        let Windows { target, rules, open } = self;
        open.retain_mut(|(window, age)| {
            let rule = rules[usize::from(window.rule)];
            *age = age.saturating_add(rule.remedy.progress(item));
            *age < (rule.length)(target, *window) && !item.leaves_function()
        });
        for (rule, index) in rules.iter().zip(0..) {
            (rule.opens)(target, item, &mut |regs, tag| {
                if !regs.is_empty() {
                    open.push((
                        Window {
                            rule: index,
                            opener: item.inst.opcode,
                            tag,
                            first: regs.start as u16,
                            end: regs.end as u16,
                        },
                        0,
                    ));
                }
            });
        }
    }

    fn save(&self) -> Self::State {
        let mut state = self.open.clone();
        state.sort_unstable();
        state.dedup_by_key(|entry| entry.0);
        state
    }

    fn join(state: &mut Self::State, other: Self::State) -> bool {
        dataflow::join_sorted(state, other)
    }
}
