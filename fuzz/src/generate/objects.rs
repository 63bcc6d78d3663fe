//! Records that are copied whole, pointers that leave their objects, and arrays on a dynamic stack.

use super::sharing::Place;
use super::types::{I1, I32, Type};
use super::{Company, Feature, Generator, SLAB_BYTES};

/// `@records` has this many rows of this many words.
pub const RECORDS: [u32; 2] = [4, 48];

impl Generator<'_> {
    /// A local record takes a row now and then, in a loop, and is read within it or after it.
    pub fn copied_record(&mut self) {
        self.uses(Feature::Aggregates);
        let (words, (rows, space)) =
            (self.pick(&[2, 5, 16, 40, 48]), self.pick(&[("@records", 4), ("%in", 1)]));
        let ty = self.pick(&[format!("[{words} x i32]"), format!("{{ i32, [{} x i32] }}", words - 1)]);
        let (local, trips) = ((self.f.local(&ty), 5), self.trips(RECORDS[0]));
        let read = |g: &mut Self| {
            let index = g.below(words, false);
            let mut place = g.word(&local, &index);
            if g.one_in(3) {
                // A private address has 32 bits, so it ignores the top two of an index of words.
                let any = g.value(I32, false, 0);
                let high = g.binary("shl", I32, &any, "30");
                let index = g.binary("or", I32, &index, &high);
                place.0 = g.f.pure(format!("getelementptr i32, ptr addrspace(5) {}, i32 {index}", local.0));
            }
            let value = g.load(I32, &format!("{place}, align 4"));
            g.keep(I32, value);
        };
        // Either the first row is taken and perhaps later ones, or only one.
        let only = self.random.bool().then(|| {
            let any = self.value(I32, false, 0);
            self.binary("urem", I32, &any, &trips)
        });
        self.repeat(&trips, |g, count| {
            let row = g.f.pure(format!(
                "getelementptr inbounds [{} x i32], ptr addrspace({space}) {rows}, i32 {count}",
                RECORDS[1]
            ));
            if g.random.bool() {
                let key = g.load(I32, &format!("ptr addrspace({space}) {row}, align 4"));
                g.keep(I32, key);
            }
            let mut takes = g.binary("icmp eq", I32, count, only.as_deref().unwrap_or("0"));
            if only.is_none() {
                let wants = g.value(I1, false, 1);
                takes = g.binary("or", I1, &takes, &wants);
            }
            g.only_if(&takes, |g| {
                let (to, from) = (Place(local.0.clone(), 5, 4), Place(row, space, 4));
                if words <= 16 && g.random.bool() {
                    let record = g.f.pure(format!("load {ty}, {from}, align 4"));
                    g.f.effect(format!("store {ty} {record}, {to}, align 4"));
                } else {
                    g.transfer("memcpy", &to, &from, &(4 * words).to_string());
                }
            });
            if only.is_none() && g.random.bool() {
                g.site(read);
            }
        });
        if self.one_in(4) {
            let (place, value) = (self.word(&local, "1"), self.value(I32, false, 0));
            self.f.effect(format!("store i32 {value}, {place}, align 4"));
        }
        read(self);
    }

    /// A flat pointer that is computed outside its object, or from null, and only compared there.
    pub fn stray_pointer(&mut self) {
        self.uses(Feature::StrayPointers);
        let (slab, space) = self.slab();
        let start = if space == 0 {
            slab
        } else {
            self.f.pure(format!("addrspacecast ptr addrspace({space}) {slab} to ptr"))
        };
        if self.one_in(4) {
            // An offset from null is a number, here that of an address in another space.
            let (other, space) = self.slab();
            let cast = if space == 0 { "bitcast" } else { "addrspacecast" };
            let other = self.f.pure(format!("{cast} ptr addrspace({space}) {other} to ptr"));
            let number = self.f.pure(format!("ptrtoint ptr {other} to i64"));
            let (rebuilt, condition) =
                (self.f.pure(format!("getelementptr i8, ptr null, i64 {number}")), self.value(I1, false, 1));
            let chosen = self.f.pure(format!("select i1 {condition}, ptr {start}, ptr {rebuilt}"));
            let is_shared = self.f.pure(format!("call i1 @llvm.amdgcn.is.shared(ptr {chosen})"));
            return self.keep(I1, is_shared);
        }
        if self.one_in(3) {
            return self.constant_distance(&start);
        }
        if self.one_in(3) {
            let condition = self.value(I1, false, 1);
            let (chosen, offset) =
                (self.f.pure(format!("select i1 {condition}, ptr {start}, ptr null")), self.below(8, true));
            let member = self.f.pure(format!("getelementptr i8, ptr {chosen}, i32 {offset}"));
            let number = self.f.pure(format!("ptrtoint ptr {member} to i64"));
            let was_null = self.binary("icmp ult", Type::int(64), &number, "8");
            return self.keep(I1, was_null);
        }
        let (last, [header, end]) = (self.below(SLAB_BYTES / 4, false), [(); 2].map(|()| self.f.label()));
        let before = self.f.pure(format!("getelementptr i32, ptr {start}, i64 -1"));
        let last = self.f.pure(format!("getelementptr i32, ptr {start}, i32 {last}"));
        let pointer = self.f.variable("ptr", last);
        self.f.jump(header);
        self.f.enter(header);
        let at = self.f.values[pointer].clone();
        let (value, next) = (
            self.load(I32, &format!("ptr {at}, align 4")),
            self.f.pure(format!("getelementptr i32, ptr {at}, i64 -1")),
        );
        self.keep(I32, value);
        let (test, bound) = self.pick(&[("uge", &start), ("ugt", &before), ("ne", &before)]);
        let more = self.f.pure(format!("icmp {test} ptr {next}, {bound}"));
        self.f.values[pointer] = next;
        self.f.branch(&more, header, end);
        self.f.enter(end);
    }

    /// Reads the start of a slab at a constant distance from a pointer of an unknown space, inside it or outside.
    fn constant_distance(&mut self, start: &str) {
        let (flags, bytes) =
            self.pick(&[("inbounds", -4), ("", -70_000), ("", 8), ("nuw", 4000), ("nuw", 70_000)]);
        let (away, hidden) =
            (self.f.pure(format!("getelementptr i8, ptr {start}, i64 {}", -bytes)), self.f.local("ptr"));
        self.f.effect(format!("store volatile ptr {away}, ptr addrspace(5) {hidden}, align 4"));
        let away = self.f.impure(format!("load volatile ptr, ptr addrspace(5) {hidden}, align 4"));
        let back = self.f.pure(format!("getelementptr {flags} i8, ptr {away}, i64 {bytes}"));
        let value = self.load(I32, &format!("ptr {back}, align 4"));
        self.keep(I32, value);
    }

    /// Two arrays of a length that is not constant. Some lanes free the first before they make the second.
    pub fn dynamic_arrays(&mut self, depth: u32) {
        self.uses(Feature::DynamicStacks);
        let saved = self.f.impure("call ptr addrspace(5) @llvm.stacksave.p5()".into());
        let restore = format!("call void @llvm.stackrestore.p5(ptr addrspace(5) {saved})");
        let array = |g: &mut Self| {
            let (words, align) = (g.trips(4), g.pick(&[4, 4, 16, 32]));
            let array = (g.f.impure(format!("alloca i32, i32 {words}, align {align}, addrspace(5)")), 5);
            let last = g.binary("sub", I32, &words, "1");
            let (place, value) = (g.word(&array, &last), g.value(I32, false, 1));
            g.f.effect(format!("store volatile i32 {value}, {place}, align 4"));
            place.0
        };
        let (first, frees) = (array(self), self.value(I1, false, 1));
        // No jump may leave before the stack is restored.
        let exits = std::mem::take(&mut self.exits);
        self.apart(Company::Unknown, |g| g.statement(depth));
        self.exits = exits;
        self.only_if(&frees, |g| g.f.effect(restore.clone()));
        let second = array(self);
        let chosen =
            self.f.pure(format!("select i1 {frees}, ptr addrspace(5) {second}, ptr addrspace(5) {first}"));
        let value = self.f.impure(format!("load volatile i32, ptr addrspace(5) {chosen}, align 4"));
        self.f.effect(restore);
        self.keep(I32, value);
    }
}
