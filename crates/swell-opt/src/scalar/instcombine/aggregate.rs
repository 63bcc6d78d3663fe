//! Members taken from structs and arrays.

use rustc_hash::FxHashMap;
use swell_ir::{Flags, Head, Inst, IntPred, Intrinsic, Op, Value};

use super::{Combiner, Operands};
use crate::utils::fold::overflow_operation;

const MAX_STEPS: usize = 256;

impl Combiner<'_, '_> {
    /// One walk along a long chain of insertions serves all that take a member from its end.
    fn shorten_other_extractions(&mut self, aggregate: Value) {
        let Some(last) = aggregate.as_inst() else { return };
        let mut takers: FxHashMap<Value, Vec<Inst>> = FxHashMap::default();
        for user in
            self.body.users(last).filter(|&user| user != self.at && self.body.op(user) == Op::ExtractValue)
        {
            takers.entry(self.body.operand(user, 1)).or_default().push(user);
        }
        let mut link = aggregate;
        while !takers.is_empty()
            && let Some((_, Op::InsertValue, &[rest, _, index, ..])) = self.body.def(link)
        {
            for taker in takers.remove(&index).unwrap_or_default() {
                self.body.set_operand(taker, 0, link);
                self.queue(taker.into());
            }
            link = rest;
        }
        let mut others = Vec::from_iter(takers.into_values().flatten());
        others.sort_unstable();
        for taker in others {
            self.body.set_operand(taker, 0, link);
            self.queue(taker.into());
        }
    }

    pub(super) fn extract_value(&mut self, head: Head, aggregate: Value, path: &[Value]) -> Option<Value> {
        let joined = |first: Value, parts: [&[Value]; 2]| {
            Operands::from_iter([first].into_iter().chain(parts.concat()))
        };
        let mut source = aggregate;
        for _ in 0..MAX_STEPS {
            let Some((_, Op::InsertValue, &[rest, member, ref at @ ..])) = self.body.def(source) else {
                break;
            };
            if let Some(inner) = path.strip_prefix(at) {
                return Some(if inner.is_empty() {
                    member
                } else {
                    self.make(head, &joined(member, [inner, &[]]))
                });
            } else if let Some(inner) = at.strip_prefix(path) {
                let inner = Operands::from_slice(inner);
                let old = self.make(head, &joined(rest, [path, &[]]));
                return Some(self.op(Op::InsertValue, head.ty, &joined(old, [&[member], &inner])));
            }
            source = rest;
        }
        if source != aggregate {
            self.shorten_other_extractions(aggregate);
            return self.set_operand(self.at, 0, source);
        }
        match self.body.def(source)? {
            (_, Op::ExtractValue, &[outer, ref first @ ..]) => {
                Some(self.make(head, &joined(outer, [first, path])))
            }
            (_, Op::Select, &[condition, a, b]) => {
                let [a, b] = [a, b].map(|arm| self.make(head, &joined(arm, [path, &[]])));
                Some(self.op(Op::Select, head.ty, &[condition, a, b]))
            }
            (inst, Op::Intrinsic(intrinsic), &[a, b]) => {
                let (op, flag) = overflow_operation(intrinsic)?;
                let is_safe = self.known(a).no_wrap(op, self.known(b)).contains(flag);
                let is_sole_use = self.body.has_one_use(inst);
                match self.body.as_int(path[0])? {
                    0 if is_safe || is_sole_use => Some(self.make(
                        Head::new(op, head.ty).with_flags(if is_safe { flag } else { Flags::empty() }),
                        &[a, b],
                    )),
                    1 if is_safe => Some(self.constant(head.ty, 0)),
                    1 if is_sole_use && intrinsic == Intrinsic::UsubWithOverflow => {
                        Some(self.op(Op::ICmp(IntPred::Ult), head.ty, &[a, b]))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
