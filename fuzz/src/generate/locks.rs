//! Spin locks, in the ways that people write them.

use super::machine::IS_COMPILED;
use super::types::{I1, I32};
use super::{Feature, Generator};

impl Generator<'_> {
    /// Each lane takes a lock, adds to a sum, and releases it. A flag or a `break` ends its tries.
    pub fn locked_sum(&mut self) {
        self.uses(Feature::Locks);
        // The counters leave these two words free.
        let [lock, sum] = ["3", "7"].map(|index| self.word(&("%out".into(), 1), index));
        let (value, [retry, attempt, mine, again, end]) =
            (self.value(I32, false, 1), [(); 5].map(|()| self.f.label()));
        let (done, tries) = (self.f.variable(I1, "false".into()), self.f.variable(I32, "0".into()));
        let (has_flag, tests_first) = (self.random.bool(), self.random.bool());
        if has_flag {
            self.f.jump(retry);
        } else {
            // On the interpreter, a lane that has left a loop waits for the others. There the sum is atomic.
            let (plain, answer) =
                (self.f.label(), self.f.pure(format!("call i32 {}(i32 0, i32 0)", IS_COMPILED.name)));
            let is_compiled = self.binary("icmp ne", I32, &answer, "0");
            self.f.branch(&is_compiled, retry, plain);
            self.f.enter(plain);
            self.f.impure(format!("atomicrmw add {sum}, i32 {value} syncscope(\"agent\") monotonic"));
            self.f.jump(end);
        }
        self.f.enter(retry);
        if has_flag && tests_first {
            self.f.branch(&self.f.values[done].clone(), end, attempt);
        } else {
            self.f.jump(attempt);
        }
        self.f.enter(attempt);
        let has_lock = if self.random.bool() {
            let pair =
                self.f.impure(format!("cmpxchg {lock}, i32 0, i32 1 syncscope(\"agent\") acquire monotonic"));
            self.f.pure(format!("extractvalue {{ i32, i1 }} {pair}, 1"))
        } else {
            let old = self.f.impure(format!("atomicrmw xchg {lock}, i32 1 syncscope(\"agent\") acquire"));
            self.binary("icmp eq", I32, &old, "0")
        };
        self.f.branch(&has_lock, mine, again);
        self.f.enter(mine);
        let old = self.f.impure(format!("load volatile i32, {sum}"));
        let new = self.binary("add", I32, &old, &value);
        self.f.effect(format!("store volatile i32 {new}, {sum}"));
        self.f.impure(format!("atomicrmw xchg {lock}, i32 0 syncscope(\"agent\") release"));
        self.f.values[done] = "true".into();
        self.f.jump(if has_flag { again } else { end });
        self.f.enter(again);
        if self.random.bool() {
            // It backs off from the second try on.
            let count = self.f.values[tries].clone();
            let is_later = self.binary("icmp ne", I32, &count, "0");
            self.only_if(&is_later, |g| g.f.effect("call void @llvm.amdgcn.s.sleep(i32 1)".into()));
            self.f.values[tries] = self.binary("add", I32, &count, "1");
        }
        if has_flag && !tests_first {
            self.f.branch(&self.f.values[done].clone(), end, retry);
        } else {
            self.f.jump(retry);
        }
        self.f.enter(end);
    }
}
