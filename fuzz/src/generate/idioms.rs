//! Short stretches that one pass looks for, and that random expressions would almost never make.

use super::sharing::Place;
use super::types::{FLOATS, I1, I32, Type};
use super::values::INT_PREDICATES;
use super::{Company, Feature, Generator};

/// Functions that take a local in each of the ways that front ends pass one.
#[rustfmt::skip]
pub const HELPERS: [(&str, &str); 3] = [
    ("@peek", "define internal i32 @peek(ptr addrspace(5) %p, i32 %k) noinline {
  %a = load i32, ptr addrspace(5) %p  %q = getelementptr inbounds i32, ptr addrspace(5) %p, i32 1
  %b = load i32, ptr addrspace(5) %q  %c = mul i32 %a, %k  %r = xor i32 %c, %b
  ret i32 %r\n}\n\n"),
    ("@spoil", "define internal i32 @spoil(ptr addrspace(5) byval([4 x i32]) align 4 %p, i32 %k) {
  %i = and i32 %k, 3  %q = getelementptr inbounds i32, ptr addrspace(5) %p, i32 %i
  store i32 %k, ptr addrspace(5) %q  %r = load i32, ptr addrspace(5) %p
  ret i32 %r\n}\n\n"),
    ("@swap", "define internal i32 @swap(ptr addrspace(5) captures(none) %p, i32 %k) noinline {
  %r = load i32, ptr addrspace(5) %p  store i32 %k, ptr addrspace(5) %p
  ret i32 %r\n}\n\n"),
];

impl Generator<'_> {
    pub fn idiom(&mut self) {
        self.uses(Feature::Idioms);
        match self.random.u32(..10) {
            0..3 => self.guarded_tests(),
            3 => self.quotient_and_remainder(),
            4 => self.whole_floats(),
            5 | 6 => self.pair_of_halves(),
            7 => self.stores_in_both_arms(),
            _ => self.temporaries(),
        }
    }

    /// Comparisons of a few values, some of which follow from the branches around them.
    fn guarded_tests(&mut self) {
        let (ty, is_signed) = (self.pick(&[I32, I32, Type::int(8), Type::int(64)]), self.random.bool());
        let (shift, add) = if is_signed { ("ashr", "add nsw") } else { ("lshr", "add nuw") };
        let distance = self.pick(&[2, ty.bits() - 3]).to_string();
        let values = [(); 3].map(|()| {
            let uniform = self.one_in(3);
            let value = self.value(ty, uniform, 0);
            self.binary(shift, ty, &value, &distance)
        });
        let test = |g: &mut Self| {
            let [a, b] = [(); 2].map(|()| {
                let (value, constant) =
                    (g.pick(&values), g.random.i32(-2 * i32::from(is_signed)..4).to_string());
                match g.random.u32(..8) {
                    0 => constant,
                    1 => g.binary("add", ty, &value, "-1"),
                    2 | 3 => g.binary(add, ty, &value, &constant),
                    _ => value,
                }
            });
            let predicate = g.pick(&INT_PREDICATES);
            g.binary(&format!("icmp {predicate}"), ty, &a, &b)
        };
        let (end, bits) = (self.f.label(), self.f.variable(I32, "1".into()));
        for _ in 0..self.random.u32(1..5) {
            let (mut condition, rest) = (test(self), self.f.label());
            if self.one_in(3) {
                let (other, op) = (test(self), self.pick(&["and", "or"]));
                condition = self.binary(op, I1, &condition, &other);
            }
            if self.random.bool() {
                self.f.branch(&condition, rest, end)
            } else {
                self.f.branch(&condition, end, rest)
            }
            self.f.enter(rest);
            for _ in 0..self.random.u32(1..4) {
                self.site(|g| {
                    let outcome = test(g);
                    let (bit, doubled) =
                        (g.resize(I1, outcome, I32), g.binary("shl", I32, &g.f.values[bits].clone(), "1"));
                    g.f.values[bits] = g.binary("xor", I32, &doubled, &bit);
                });
            }
            // This keeps the branch from becoming a choice between values.
            let (slab, value) = (self.slab(), self.f.values[bits].clone());
            let place = self.word(&slab, "2");
            self.f.effect(format!("store i32 {value}, {place}, align 4"));
        }
        self.f.jump(end);
        self.f.enter(end);
        self.keep(I32, self.f.values[bits].clone());
    }

    fn quotient_and_remainder(&mut self) {
        let (ty, uniform) = (self.pick(&[I32, Type::int(16), Type::int(64)]), self.one_in(3));
        let (dividend, divisor) = (self.value(ty, uniform, 1), self.value(ty, uniform, 0));
        let mask = self.pick(&["-2", "254", "6"]);
        let divisor = self.binary("and", ty, &divisor, mask);
        let divisor = self.binary("or", ty, &divisor, "2");
        let mut ops = self.pick(&[["udiv", "urem"], ["sdiv", "srem"]]);
        self.random.shuffle(&mut ops);
        let first = self.binary(ops[0], ty, &dividend, &divisor);
        self.keep(ty, first);
        let condition = if self.random.bool() { self.value(I1, false, 1) } else { "true".into() };
        self.only_if(&condition, |g| {
            let second = g.binary(ops[1], ty, &dividend, &divisor);
            g.keep(ty, second);
        });
    }

    /// Arithmetic on floats that start and end as integers. It may round on the way.
    fn whole_floats(&mut self) {
        let ty = Type { scalar: self.pick(&FLOATS), lanes: 1 };
        let term = |g: &mut Self| {
            let (source, sign) = (Type::int(g.pick(&[3, 5, 8, 12])), g.pick(&["s", "u"]));
            let value = g.value(source, false, 0);
            g.f.pure(format!("{sign}itofp {source} {value} to {ty}"))
        };
        let mut value = term(self);
        for _ in 0..self.random.u32(1..4) {
            let (other, op) = (term(self), self.pick(&["fadd", "fsub", "fmul"]));
            value = self.binary(op, ty, &value, &other);
        }
        let fits = ty.bits() > 16;
        let whole = if fits {
            self.f.pure(format!("fptosi {ty} {value} to i64"))
        } else {
            self.f.pure(format!("call i64 @llvm.fptosi.sat.i64.{}({ty} {value})", ty.suffix()))
        };
        self.keep(Type::int(64), whole);
    }

    /// The same operations on neighbouring values of 16 bits, whose loads and stores may overlap.
    fn pair_of_halves(&mut self) {
        let (ty, slabs) = (Type::int(16), [self.slab(), self.slab()]);
        let ops = [(); 2].map(|()| self.pick(&["add", "sub", "mul", "and", "xor"]));
        let mut places = [(); 4].map(|()| (self.pick(&slabs), self.random.u32(..6)));
        places[2].1 += self.pick(&[0, 8]);
        let (stores_early, mut stores) = (self.one_in(3), Vec::new());
        for half in self.pick(&[[0, 1], [1, 0]]) {
            let [a, b, c, to] = places.clone().map(|((slab, space), index)| {
                let address = format!(
                    "getelementptr inbounds i16, ptr addrspace({space}) {slab}, i32 {}",
                    index + half
                );
                format!("{}, align 2", Place(self.f.pure(address), space, 2))
            });
            let mut value = self.load(ty, &a);
            for (op, place) in ops.into_iter().zip([b, c]) {
                let other = if self.one_in(5) { self.value(ty, false, 0) } else { self.load(ty, &place) };
                value = self.binary(op, ty, &value, &other);
            }
            stores.push(format!("store i16 {value}, {to}"));
            if stores_early {
                self.f.effect(stores.remove(0));
            }
        }
        stores.into_iter().for_each(|store| self.f.effect(store));
    }

    fn stores_in_both_arms(&mut self) {
        let (slab, index, condition) = (self.slab(), self.below(4, false), self.value(I1, false, 1));
        let [then, otherwise, end] = [(); 3].map(|()| self.f.label());
        self.f.branch(&condition, then, otherwise);
        for arm in [then, otherwise] {
            self.f.enter(arm);
            self.apart(Company::Structured, |g| {
                let (place, value) = (g.word(&slab, &index), g.value(I32, false, 2));
                g.f.effect(format!("store i32 {value}, {place}, align 4"));
                g.site(Self::memory_access);
            });
            self.f.jump(end);
        }
        self.f.enter(end);
    }

    /// Locals whose lives follow or overlap each other. Each is filled, or copied from the last.
    fn temporaries(&mut self) {
        let (words, mut last) = (self.pick(&[4, 4, 8, 40]), None::<Place>);
        for _ in 0..self.random.u32(2..5) {
            let (local, bytes) = ((self.f.local(&format!("[{words} x i32]")), 5), (4 * words).to_string());
            let whole = Place(local.0.clone(), 5, 4);
            let end = |place: &Place| format!("call void @llvm.lifetime.end.p5({place})");
            let copies = last.is_some() && self.random.bool();
            if let Some(last) = last.take_if(|_| !copies && self.random.bool()) {
                self.f.effect(end(&last));
            }
            self.f.effect(format!("call void @llvm.lifetime.start.p5({whole})"));
            match &last {
                Some(last) if copies => self.transfer("memcpy", &whole, last, &bytes),
                _ if self.random.bool() => {
                    self.transfer("memcpy", &whole, &Place("%in".into(), 1, 4), &bytes)
                }
                _ => self
                    .f
                    .effect(format!("call void @llvm.memset.p5.i32({whole}, i8 0, i32 {bytes}, i1 false)")),
            }
            for _ in 0..self.random.u32(1..5) {
                let array = match &last {
                    Some(last) if self.one_in(3) => (last.0.clone(), 5),
                    _ => local.clone(),
                };
                self.site(|g| g.use_local(&array, words));
            }
            last.replace(whole).inspect(|last| self.f.effect(end(last)));
        }
    }

    fn use_local(&mut self, local: &(String, u32), words: u32) {
        let index =
            if self.random.bool() { self.below(words, false) } else { self.random.u32(..4).to_string() };
        let (place, value) = (self.word(local, &index), self.value(I32, false, 0));
        let result = match self.random.u32(..6) {
            0 | 1 => return self.f.effect(format!("store i32 {value}, {place}, align 4")),
            2 | 3 => self.f.impure(format!("load i32, {place}, align 4")),
            _ => {
                let (name, value) = (self.pick(&HELPERS).0, self.pick(&[&value, "5"]));
                let passing = if name == "@spoil" { "byval([4 x i32]) align 4 " } else { "" };
                self.f.impure(format!("call i32 {name}(ptr addrspace(5) {passing}{}, i32 {value})", local.0))
            }
        };
        self.keep(I32, result);
    }
}
