//! Loops in the shapes that the unroller and the passes on memory act on.

use super::function::Label;
use super::sharing::Place;
use super::types::{I1, I32};
use super::{Company, Feature, Generator, SLAB_BYTES, Variable};

/// The hints that a loop may carry, which `HINT_NODES` defines.
const HINTS: [&str; 6] = ["", "", "", ", !llvm.loop !10", ", !llvm.loop !12", ", !llvm.loop !14"];
pub const HINT_NODES: &str = r#"!10 = distinct !{!10, !11}
!11 = !{!"llvm.loop.unroll.full"}
!12 = distinct !{!12, !13}
!13 = !{!"llvm.loop.unroll.count", i32 4}
!14 = distinct !{!14, !15}
!15 = !{!"llvm.loop.unroll.disable"}
!16 = distinct !{!16, !17}
!17 = !{!"llvm.loop.vectorize.enable", i1 true}
!18 = distinct !{!18, !19, !15}
!19 = !{!"llvm.loop.vectorize.width", i32 4}
!30 = distinct !{!30, !31, !15}
!31 = !{!"llvm.loop.distribute.enable", i1 true}
"#;
/// One alias scope, as the list `!22`.
pub const SCOPE_NODES: &str = "!20 = distinct !{!20}\n!21 = distinct !{!21, !20}\n!22 = !{!21}\n";

impl Generator<'_> {
    /// Runs `body` for each count below `trips`, which is at least 1.
    pub fn repeat(&mut self, trips: &str, body: impl FnOnce(&mut Self, &str)) {
        let [header, end] = [(); 2].map(|()| self.f.label());
        let counter = self.f.variable(I32, "0".into());
        self.f.jump(header);
        self.f.enter(header);
        let count = self.f.values[counter].clone();
        let (op, hint) = (self.pick(&["add", "add nuw nsw"]), self.pick(&HINTS));
        let next = self.binary(op, I32, &count, "1");
        body(self, &count);
        self.f.values[counter] = next.clone();
        let test = self.pick(&["icmp ult", "icmp slt", "icmp ne"]);
        let more = self.binary(test, I32, &next, trips);
        self.f.terminate(format!("br i1 {more}, label %b{header}, label %b{end}{hint}"), &[header, end]);
        self.f.enter(end);
    }

    /// From 1 to `most`, which is a power of two: a constant, or known only when the kernel runs.
    pub fn trips(&mut self, most: u32) -> String {
        if self.one_in(3) {
            return self.random.u32(1..=most).to_string();
        }
        let uniform = !self.one_in(3);
        let fewer = self.below(most, uniform);
        self.binary("add", I32, &fewer, "1")
    }

    /// Runs `body` where `condition` holds.
    pub fn only_if(&mut self, condition: &str, body: impl FnOnce(&mut Self)) {
        let [then, end] = [(); 2].map(|()| self.f.label());
        self.f.branch(condition, then, end);
        self.f.enter(then);
        self.apart(Company::Unknown, body);
        self.f.jump(end);
        self.f.enter(end);
    }

    pub fn shaped_loop(&mut self) {
        self.uses(Feature::LoopShapes);
        self.apart(Company::Unknown, |g| match g.random.u32(..4) {
            0 if g.allows(Feature::Memory) => g.sweep(),
            0 | 1 => {
                let end = g.f.label();
                g.long_loop(end);
                g.f.enter(end);
            }
            _ => g.nest(),
        });
    }

    /// An outer loop with no latch of its own: the inner one leaves straight to its header.
    fn nest(&mut self) {
        let [header, inner, end] = [(); 3].map(|()| self.f.label());
        let (rounds, counter) = (self.random.u32(1..4).to_string(), self.f.variable(I32, "0".into()));
        self.f.jump(header);
        self.f.enter(header);
        let count = self.f.values[counter].clone();
        self.f.values[counter] = self.binary("add", I32, &count, "1");
        let more = self.binary("icmp ult", I32, &count, &rounds);
        self.f.branch(&more, inner, end);
        self.f.enter(inner);
        self.long_loop(header);
        self.f.enter(end);
    }

    /// Many trips of a small body, which some of them skip or vary. It ends by going to `exit`.
    fn long_loop(&mut self, exit: Label) {
        let (trips, step) =
            (self.pick(&[2, 3, 5, 8, 16, 17, 31, 48, 48, 64, 100]), self.pick(&[1, 1, 1, 1, 2, 3, -1, -4]));
        let start = if step < 0 { -step * trips } else { self.pick(&[0, 0, 0, 1, 7]) };
        let [header, body] = [(); 2].map(|()| self.f.label());
        let (counter, tests_first) = (self.f.variable(I32, start.to_string()), self.random.bool());
        self.f.jump(header);
        self.f.enter(header);
        let count = self.f.values[counter].clone();
        let op = self.pick(&["add", "add nsw"]);
        let next = self.binary(op, I32, &count, &step.to_string());
        let test = self.pick(if step < 0 { &["icmp ne", "icmp sgt"] } else { &["icmp ne", "icmp ult"] });
        let more = self.binary(
            test,
            I32,
            if tests_first { &count } else { &next },
            &(start + step * trips).to_string(),
        );
        if tests_first {
            self.f.branch(&more, body, exit);
            self.f.enter(body);
        }
        for _ in 0..self.random.u32(1..3) {
            self.site(|g| {
                let (test, trip) = (
                    g.pick(&["icmp ne", "icmp ne", "icmp eq", "icmp ugt", "icmp slt"]),
                    g.pick(&[0, 0, 1, trips - 1]),
                );
                let special = g.binary(test, I32, &count, &(start + step * trip).to_string());
                if g.one_in(4) { g.step(&count) } else { g.only_if(&special, |g| g.step(&count)) }
            });
        }
        self.f.values[counter] = next;
        let hint = self.pick(&HINTS);
        if tests_first {
            self.f.terminate(format!("br label %b{header}{hint}"), &[header]);
        } else {
            self.f
                .terminate(format!("br i1 {more}, label %b{header}, label %b{exit}{hint}"), &[header, exit]);
        }
    }

    /// A little work that depends on a loop's count.
    fn step(&mut self, count: &str) {
        if self.one_in(3) {
            let index = self.f.variable(I32, count.into());
            self.variables.push(Variable { ty: I32, is_uniform: false, index });
            let exits = std::mem::take(&mut self.exits);
            self.statement(0);
            self.exits = exits;
            self.variables.pop();
        } else {
            let index = self.binary("add", I32, count, "%t");
            let value = self.input(I32, &index);
            let sum = self.variables[0].index;
            self.f.values[sum] = self.binary("add", I32, &self.f.values[sum].clone(), &value);
        }
    }

    pub fn word(&mut self, (slab, space): &(String, u32), index: &str) -> Place {
        Place(
            self.f.pure(format!("getelementptr inbounds i32, ptr addrspace({space}) {slab}, i32 {index}")),
            *space,
            4,
        )
    }

    /// Fills, copies or adds up words of the slabs, which may be the same, at a distance or in one place.
    fn sweep(&mut self) {
        let (from, to, trips) = (self.slab(), self.slab(), self.trips(8));
        self.repeat(&trips, |g, count| {
            let [from, to] = [from, to].map(|slab| {
                let (moves, offset) = (!g.one_in(4), g.pick(&[0, 0, 1, 2, SLAB_BYTES / 8]).to_string());
                let index = if moves { g.binary("add nuw nsw", I32, count, &offset) } else { offset };
                g.word(&slab, &index)
            });
            let loaded = g.load(I32, &format!("{from}, align 4"));
            let value = match g.random.u32(..4) {
                0 => g.pick(&["0", "-1", "%u"]).to_string(),
                1 => loaded,
                _ => g.binary("add", I32, &loaded, count),
            };
            g.f.effect(format!("store i32 {value}, {to}, align 4"));
        });
    }

    /// An alias scope that is declared in a loop speaks of one trip. Other trips write what this one reads.
    pub fn scoped_loop(&mut self) {
        self.uses(Feature::AliasScopes);
        let (slab, trips) = (self.slab(), self.trips(4));
        self.repeat(&trips, |g, count| {
            g.f.effect("call void @llvm.experimental.noalias.scope.decl(metadata !22)".into());
            let next = g.binary("add", I32, count, "1");
            let reads = match g.random.bool() {
                true => g.binary("icmp eq", I32, &next, &trips),
                false => g.f.pure(format!("trunc i32 {count} to i1")),
            };
            let (index, read) = (g.f.pure(format!("zext i1 {reads} to i32")), g.word(&slab, "0"));
            let (written, value) = (g.word(&slab, &index), g.f.variable(I32, next));
            g.only_if(&reads, |g| {
                let loaded = g.load(I32, &format!("{read}, align 4, !alias.scope !22"));
                g.f.values[value] = g.binary("add", I32, &loaded, "%t");
            });
            g.f.effect(format!("store i32 {}, {written}, align 4, !noalias !22", g.f.values[value]));
        });
    }

    /// A loop that some lanes leave in its first iteration, but only after they have voted.
    pub fn voting_loop(&mut self) {
        self.uses(Feature::CrossLane);
        let (stays, trips) = (self.value(I1, false, 1), self.trips(4));
        let [header, rest, end] = [(); 3].map(|()| self.f.label());
        let (counter, first) = (self.f.variable(I32, "0".into()), self.f.variable("i64", "0".into()));
        self.f.jump(header);
        self.f.enter(header);
        let count = self.f.values[counter].clone();
        let votes = self.f.pure("call i64 @llvm.amdgcn.ballot.i64(i1 true)".into());
        self.f.branch(&stays, rest, end);
        self.f.enter(rest);
        // Who takes part in later votes is not certain.
        let is_first = self.binary("icmp eq", I32, &count, "0");
        self.f.values[first] =
            self.f.pure(format!("select i1 {is_first}, i64 {votes}, i64 {}", self.f.values[first]));
        self.f.values[counter] = self.binary("add", I32, &count, "1");
        let more = self.binary("icmp ult", I32, &self.f.values[counter].clone(), &trips);
        self.f.branch(&more, header, end);
        self.f.enter(end);
        self.keep(super::types::Type::int(64), self.f.values[first].clone());
    }
}
