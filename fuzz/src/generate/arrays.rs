//! Loops over arrays, as strength reduction, the vectorizer and the passes on counters want them.

use super::sharing::Place;
use super::types::{I1, I32, Type};
use super::{Company, Feature, Generator};

/// Hints that `HINT_NODES` defines: none, no unrolling, two widths of vector, and distribution.
const HINTS: [&str; 5] = ["", ", !llvm.loop !14", ", !llvm.loop !16", ", !llvm.loop !18", ", !llvm.loop !30"];

impl Generator<'_> {
    pub fn array_loop(&mut self) {
        self.uses(Feature::Arrays);
        self.apart(Company::Unknown, |g| match g.random.u32(..10) {
            0..3 => g.strided_reads(),
            3..6 => g.elementwise(),
            8.. => g.recurrence(),
            6 => g.count_bits(),
            _ => g.float_counter(),
        });
    }

    /// Runs `body` for each count of type `ty` below `trips`, in a loop of one block unless `body` branches.
    fn hinted(&mut self, ty: Type, trips: &str, hint: &str, body: impl FnOnce(&mut Self, &str)) -> String {
        let [header, end] = [(); 2].map(|()| self.f.label());
        let (counter, trips) = (self.f.variable(ty, "0".into()), self.resize(I32, trips.into(), ty));
        self.f.jump(header);
        self.f.enter(header);
        let count = self.f.values[counter].clone();
        body(self, &count);
        let (op, test) =
            (self.pick(&["add", "add nuw nsw", "add nsw"]), self.pick(&["icmp ult", "icmp slt", "icmp ne"]));
        let next = self.binary(op, ty, &count, "1");
        self.f.values[counter] = next.clone();
        let more = self.binary(test, ty, &next, &trips);
        self.f.terminate(format!("br i1 {more}, label %b{header}, label %b{end}{hint}"), &[header, end]);
        self.f.enter(end);
        next
    }

    /// Reads rows of the input whose distance is known only at run time, and may be negative.
    fn strided_reads(&mut self) {
        let (ty, trips) = (self.pick(&[I32, I32, Type::int(64), Type::int(16)]), self.trips(8));
        let [stride, start] = [(); 2].map(|()| {
            let uniform = self.random.bool();
            let value = self.below(8, uniform);
            self.resize(I32, value, ty)
        });
        let (lowest, hint) = (self.pick(&["0", "0", "3", "7"]), self.pick(&HINTS[..2]));
        let stride = self.binary("sub nsw", ty, &stride, lowest);
        let last = self.hinted(ty, &trips, hint, |g, count| {
            for _ in 0..g.random.u32(1..4) {
                let read = |g: &mut Self| {
                    let flags = g.pick(&["", " nsw"]);
                    let ahead = g.random.u32(..3).to_string();
                    let row = g.binary(&format!("add{flags}"), ty, count, &ahead);
                    let mut index = g.binary(&format!("mul{flags}"), ty, &row, &stride);
                    for term in [start.clone(), g.random.u32(64..160).to_string()] {
                        index = g.binary(&format!("add{flags}"), ty, &index, &term);
                    }
                    let (wide, flags) = (g.pick(&[ty, Type::int(64)]), g.pick(&["", "inbounds "]));
                    let index = g.resize(ty, index, wide);
                    let address =
                        g.f.pure(format!("getelementptr {flags}i32, ptr addrspace(1) %in, {wide} {index}"));
                    let value = g.load(I32, &format!("ptr addrspace(1) {address}, align 4"));
                    let sum = g.variables[0].index;
                    g.f.values[sum] = g.binary("add", I32, &g.f.values[sum].clone(), &value);
                };
                g.site(|g| {
                    if g.one_in(4) {
                        let condition = g.value(I1, false, 1);
                        g.only_if(&condition, read)
                    } else {
                        read(g)
                    }
                });
            }
        });
        self.site(|g| g.keep(ty, last));
    }

    /// Statements such as `a[i + 1] = b[i] + a[i]`, which may depend on each other across iterations.
    fn elementwise(&mut self) {
        let (ty, hint, uniform) = (self.pick(&[I32, Type::int(16)]), self.pick(&HINTS), self.random.bool());
        let fewer = self.below(8, uniform);
        let (trips, slabs) = (self.binary("add", I32, &fewer, "1"), [self.slab(), self.slab()]);
        let counter = self.pick(&[I32, Type::int(64)]);
        self.hinted(counter, &trips, hint, |g, count| {
            let element = |g: &mut Self| {
                let ((slab, space), offset) = (g.pick(&slabs), g.pick(&["0", "0", "1", "1", "2", "4", "8"]));
                let index = g.binary("add nuw nsw", counter, count, offset);
                let address = g.f.pure(format!(
                    "getelementptr inbounds {ty}, ptr addrspace({space}) {slab}, {counter} {index}"
                ));
                format!("{}, align {}", Place(address, space, 0), ty.bits() / 8)
            };
            for _ in 0..g.random.u32(1..4) {
                g.site(|g| {
                    let [first, second, to] = [(); 3].map(|()| element(g));
                    let (a, op) = (g.load(ty, &first), g.pick(&["add", "xor", "mul", "sub"]));
                    let b = match g.random.u32(..3) {
                        0 => g.load(ty, &second),
                        1 => g.resize(counter, count.into(), ty),
                        _ => ty.constant(&mut g.random),
                    };
                    let value = g.binary(op, ty, &a, &b);
                    g.f.effect(format!("store {ty} {value}, {to}"));
                });
            }
        });
    }

    /// `a[i + 1] = f(a[i])` in one slab, beside a statement that may keep to another.
    fn recurrence(&mut self) {
        let (fewer, hint) = (self.below(8, false), self.pick(&[HINTS[1], HINTS[4], HINTS[4]]));
        let (trips, [first, second]) = (self.binary("add", I32, &fewer, "1"), [self.slab(), self.slab()]);
        let mut statements =
            [(&first, ["0", self.pick(&["1", "1", "2"])]), (&second, ["1", self.pick(&["0", "1"])])];
        self.random.shuffle(&mut statements);
        self.hinted(I32, &trips, hint, |g, count| {
            for (slab, offsets) in statements {
                g.site(|g| {
                    let [from, to] = offsets.map(|offset| {
                        let index = g.binary("add nuw nsw", I32, count, offset);
                        g.word(slab, &index)
                    });
                    let old = g.load(I32, &format!("{from}, align 4"));
                    let (op, other) = (g.pick(&["add", "xor", "mul"]), g.pick(&[count, "%t", "77"]));
                    let new = g.binary(op, I32, &old, other);
                    g.f.effect(format!("store i32 {new}, {to}, align 4"));
                    if g.one_in(4) {
                        g.keep(I32, old);
                    }
                });
            }
        });
    }

    /// Clears or shifts out the bits of a value until none is left, and counts the steps.
    fn count_bits(&mut self) {
        let ty = self.pick(&[I32, I32, Type::int(8), Type::int(64)]);
        let (first, start) = (self.value(ty, false, 1), self.value(I32, false, 0));
        let (bits, steps) = (self.f.variable(ty, first), self.f.variable(I32, start));
        let [header, end] = [(); 2].map(|()| self.f.label());
        self.f.jump(header);
        self.f.enter(header);
        let old = self.f.values[bits].clone();
        let next = match self.pick(&["and", "lshr", "shl"]) {
            "and" => {
                let less = self.binary("add", ty, &old, "-1");
                self.binary("and", ty, &old, &less)
            }
            shift => self.binary(shift, ty, &old, "1"),
        };
        let step = self.pick(&["1", "1", "-3"]);
        (self.f.values[steps], self.f.values[bits]) =
            (self.binary("add", I32, &self.f.values[steps].clone(), step), next.clone());
        let tested = self.pick(&[&next, &next, &old]);
        let more = self.binary("icmp ne", ty, tested, "0");
        self.f.branch(&more, header, end);
        self.f.enter(end);
        self.keep(I32, self.f.values[steps].clone());
    }

    fn float_counter(&mut self) {
        let (start, step, trips) =
            (self.random.i32(-3..4), self.pick(&[1, 1, 2, -1, -3]), self.random.i32(1..12));
        let (counter, [header, end]) =
            (self.f.variable("float", format!("{start}.0")), [(); 2].map(|()| self.f.label()));
        self.f.jump(header);
        self.f.enter(header);
        let count = self.f.values[counter].clone();
        let whole = self.f.pure(format!("fptosi float {count} to i32"));
        self.keep(I32, whole);
        self.f.values[counter] = self.f.pure(format!("fadd float {count}, {step}.0"));
        let test =
            self.pick(if step > 0 { &["olt", "ole", "une", "ult"] } else { &["ogt", "oge", "one", "uge"] });
        let more =
            self.f.pure(format!("fcmp {test} float {}, {}.0", self.f.values[counter], start + step * trips));
        self.f.branch(&more, header, end);
        self.f.enter(end);
    }
}
