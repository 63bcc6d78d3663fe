//! Random statements: assignments, control flow, calls and register pressure.

use super::types::{I1, I32};
use super::{Callee, Company, Feature, Generator, Variable};

impl Generator<'_> {
    /// A statement, with others nested in it up to `depth`.
    pub fn statement(&mut self, depth: u32) {
        self.site(|g| {
            let choice = g.random.u32(..57);
            let nests = |feature| depth > 0 && g.allows(feature);
            match choice {
                0..4 if nests(Feature::Branches) => g.conditional(depth - 1),
                4 if nests(Feature::Branches) => g.switch(depth - 1),
                5..8 if nests(Feature::Loops) => g.counted_loop(depth - 1),
                8 | 9 if nests(Feature::Irreducible) => g.tangle(depth / 3),
                10 | 11 if nests(Feature::Pressure) && depth > 1 => g.pressure(),
                12..15 if g.allows(Feature::Branches) && !g.exits.is_empty() => g.leave(),
                15..21 if g.allows(Feature::Memory) => g.memory_access(),
                21 | 22 if g.allows(Feature::Atomics) => g.atomic(),
                23..26 if g.allows(Feature::CrossLane) && g.company > Company::Unknown => g.cross_lane(),
                26..28 if !g.callees.is_empty() => g.call(),
                32..35 if nests(Feature::LoopShapes) => g.shaped_loop(),
                35 if nests(Feature::Aggregates) => g.copied_record(),
                36 if nests(Feature::AliasScopes) => g.scoped_loop(),
                37 if nests(Feature::StrayPointers) => g.stray_pointer(),
                38 if nests(Feature::DynamicStacks) => g.dynamic_arrays(depth / 2),
                39 if nests(Feature::Locks) && depth > 1 => g.locked_sum(),
                40 if g.allows(Feature::Assembly) => g.inline_assembly(),
                41 if g.allows(Feature::WholeWave) && g.company > Company::Unknown => g.whole_wave(),
                42 if g.allows(Feature::Buffers) => g.buffer_access(),
                43 if nests(Feature::Matrices) => g.matrix_product(),
                44 if nests(Feature::CrossLane) && g.company > Company::Unknown => g.voting_loop(),
                45..49 if nests(Feature::Arrays) => g.array_loop(),
                49..53 if nests(Feature::Idioms) => g.idiom(),
                53..57 if nests(Feature::Rarities) => g.rarity(),
                _ => {
                    let (variable, depth) = (g.variable(), g.random.u32(1..4));
                    g.f.values[variable.index] = g.value(variable.ty, variable.is_uniform, depth);
                }
            }
        });
    }

    fn statements(&mut self, depth: u32) {
        (0..self.random.u32(1..4)).for_each(|_| self.statement(depth));
    }

    pub fn variable(&mut self) -> Variable {
        self.variables[self.random.usize(..self.variables.len())]
    }

    /// Mixes a value into some variable.
    pub fn keep(&mut self, ty: super::types::Type, value: String) {
        let variable = self.variable();
        let (value, old) = (self.convert(ty, value, variable.ty), self.f.values[variable.index].clone());
        let op = if variable.ty.is_float() { "fadd" } else { self.pick(&["xor", "add"]) };
        self.f.values[variable.index] =
            if self.one_in(3) { value } else { self.binary(op, variable.ty, &old, &value) };
    }

    fn condition(&mut self) -> String {
        let uniform = self.one_in(3);
        self.value(I1, uniform, 2)
    }

    /// Runs `make` where no more than `company` is sure.
    pub fn apart(&mut self, company: Company, make: impl FnOnce(&mut Self)) {
        let outer = self.company;
        self.company = if company < outer { company } else { outer };
        make(self);
        self.company = outer;
    }

    fn conditional(&mut self, depth: u32) {
        self.uses(Feature::Branches);
        let (condition, then, end) = (self.condition(), self.f.label(), self.f.label());
        let otherwise = if self.random.bool() { self.f.label() } else { end };
        self.f.branch(&condition, then, otherwise);
        for arm in [then, otherwise].into_iter().filter(|&arm| arm != end) {
            self.f.enter(arm);
            self.apart(Company::Structured, |g| g.statements(depth));
            self.f.jump(end);
        }
        self.f.enter(end);
    }

    fn switch(&mut self, depth: u32) {
        self.uses(Feature::Branches);
        let (uniform, count) = (self.one_in(3), self.random.usize(2..6));
        let value = self.below(8, uniform);
        let arms: Vec<_> = (0..=count).map(|_| self.f.label()).collect();
        let (mut targets, mut keys) = (arms[..count].to_vec(), Vec::from_iter(0..9));
        targets.extend((0..2).map(|_| self.pick(&arms)));
        self.random.shuffle(&mut targets);
        self.random.shuffle(&mut keys);
        let cases: String = targets[1..]
            .iter()
            .zip(keys)
            .map(|(target, key)| format!(" i32 {key}, label %b{target}"))
            .collect();
        self.f.terminate(format!("switch i32 {value}, label %b{} [{cases} ]", targets[0]), &targets);
        for (index, &arm) in arms[..count].iter().enumerate() {
            self.f.enter(arm);
            self.apart(Company::Unknown, |g| g.statement(depth));
            let next = if self.one_in(4) { index + 1 } else { count };
            self.f.jump(arms[next]);
        }
        self.f.enter(arms[count]);
    }

    fn counted_loop(&mut self, depth: u32) {
        self.uses(Feature::Loops);
        let (uniform, has_exits, tests_first) = (self.random.bool(), self.random.bool(), self.random.bool());
        let trips = if uniform && self.random.bool() {
            self.random.u32(1..if depth > 1 { 10 } else { 4 }).to_string()
        } else {
            self.below(4, uniform)
        };
        // A variable that is meant to be uniform may have been assigned under divergence.
        let company = match () {
            () if has_exits => Company::Unknown,
            () if trips.starts_with('%') => Company::Structured,
            () => Company::Workgroup,
        };
        let [header, body, latch, end] = [(); 4].map(|()| self.f.label());
        let counter = self.f.variable(I32, "0".into());
        let test = |g: &mut Self, to| {
            let (op, count) = (g.pick(&["icmp ult", "icmp slt"]), g.f.values[counter].clone());
            let more = g.binary(op, I32, &count, &trips);
            g.f.branch(&more, to, end);
        };
        self.f.jump(header);
        self.f.enter(header);
        if tests_first {
            test(self, body)
        } else {
            self.f.jump(body)
        }
        self.f.enter(body);
        let exits = self.exits.len();
        self.exits.extend([latch, end].into_iter().filter(|_| has_exits));
        self.variables.push(Variable {
            ty: I32,
            is_uniform: uniform,
            index: self.f.variable(I32, self.f.values[counter].clone()),
        });
        self.apart(company, |g| g.statements(depth));
        self.variables.pop();
        self.exits.truncate(exits);
        self.f.jump(latch);
        self.f.enter(latch);
        let (op, count) = (self.pick(&["add", "add nuw nsw"]), self.f.values[counter].clone());
        self.f.values[counter] = self.binary(op, I32, &count, "1");
        if tests_first {
            self.f.jump(header)
        } else {
            test(self, header)
        }
        self.f.enter(end);
    }

    /// A `break`, `continue` or `return`.
    fn leave(&mut self) {
        let (condition, rest, exit) = (self.condition(), self.f.label(), self.pick(&self.exits.clone()));
        if self.random.bool() {
            self.f.branch(&condition, exit, rest)
        } else {
            self.f.branch(&condition, rest, exit)
        }
        self.f.enter(rest);
    }

    /// Blocks with random edges between them. The backward ones share a small budget. The first
    /// block jumps into the middle of the cycle that the last one closes, which makes it irreducible.
    fn tangle(&mut self, depth: u32) {
        self.uses(Feature::Irreducible);
        let count = self.random.usize(3..7);
        let labels: Vec<_> = (0..=count).map(|_| self.f.label()).collect();
        let budget = self.f.variable(I32, self.random.u32(2..6).to_string());
        self.f.jump(labels[0]);
        for index in 0..count {
            self.f.enter(labels[index]);
            self.apart(Company::Unknown, |g| g.statement(depth));
            let other = match index {
                0 => self.random.usize(2..count),
                _ if index == count - 1 => 1,
                _ => self.random.usize(1..=count),
            };
            let branched = self.site(|g| {
                let mut condition = g.condition();
                if other <= index {
                    let left = g.f.values[budget].clone();
                    let can_go = g.binary("icmp sgt", I32, &left, "0");
                    g.f.values[budget] = g.binary("sub", I32, &left, "1");
                    condition = g.binary("and", I1, &condition, &can_go);
                }
                g.f.branch(&condition, labels[other], labels[index + 1]);
            });
            if branched.is_none() {
                self.f.jump(labels[index + 1]);
            }
        }
        self.f.enter(labels[count]);
    }

    /// Keeps many values alive across other statements. Each depends on the last, and they are
    /// used in the opposite order, so no schedule avoids that.
    fn pressure(&mut self) {
        self.uses(Feature::Pressure);
        let uniform = self.random.bool();
        let count = self.pick(if uniform { &[20, 40, 70] } else { &[20, 60, 150] });
        let ty = super::types::Type::int(64);
        let mut held = vec![self.input(ty, if uniform { "%u" } else { "%t" })];
        for _ in 0..count {
            let last = held[held.len() - 1].clone();
            held.extend(self.site(|g| {
                let shifted = g.binary("lshr", ty, &last, "7");
                g.binary("sub", ty, &shifted, &last)
            }));
        }
        self.statements(1);
        let start = self.value(ty, uniform, 0);
        let folded = held
            .iter()
            .rev()
            .zip(["xor", "sub"].iter().cycle())
            .fold(start, |all, (value, op)| self.binary(op, ty, &all, value));
        self.keep(ty, folded);
    }

    fn call(&mut self) {
        let callee = self.pick(&self.callees.clone());
        let target = match self.one_in(3) {
            true => {
                let condition = self.condition();
                self.f
                    .pure(format!("select i1 {condition}, ptr {}, ptr {}", callee.names[0], callee.names[1]))
            }
            false => self.pick(&callee.names),
        };
        let depth = self.random.u32(..3).to_string();
        self.call_with(&target, &callee, &depth);
    }

    fn call_with(&mut self, target: &str, callee: &Callee, depth: &str) {
        let args: String =
            callee.params.iter().map(|&ty| format!(", {ty} {}", self.value(ty, false, 0))).collect();
        let fixed =
            format!("ptr addrspace(1) %in, ptr {}, i32 %t, i32 %u, i32 {depth}", self.f.values[self.pointer]);
        let result = self.f.impure(format!("call {} {target}({fixed}{args})", callee.result));
        self.keep(callee.result, result);
    }

    pub fn recurse(&mut self, name: &str, callee: &Callee) {
        let (again, end) = (self.f.label(), self.f.label());
        let (deeper, depth) =
            (self.binary("icmp ne", I32, "%depth", "0"), self.binary("sub", I32, "%depth", "1"));
        self.f.branch(&deeper, again, end);
        self.f.enter(again);
        self.call_with(name, callee, &depth);
        self.f.jump(end);
        self.f.enter(end);
    }
}
