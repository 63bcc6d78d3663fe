//! What front ends seldom write: masked accesses, buffer pointers, aggregates as values, profiles and promises.

use super::sharing::Place;
use super::types::{FLOATS, I1, I32, Type};
use super::{Feature, Generator, SLAB_BYTES, UNIFORM_LIMIT};

impl Generator<'_> {
    pub fn rarity(&mut self) {
        self.uses(Feature::Rarities);
        match self.random.u32(..9) {
            0 | 1 => self.masked_access(),
            2 => self.through_buffer_pointer(),
            3 => self.aggregate_value(),
            4 => self.float_atomic(),
            5 => self.biased_ifs(),
            6 => self.call_with_chosen_constant(),
            _ => self.promise(),
        }
    }

    /// Stores to the work-item's slab if `condition` holds, and sets `variable` there.
    fn store_if(&mut self, condition: &str, note: &str, variable: usize, value: String) {
        let ([side, join], slab) = ([(); 2].map(|()| self.f.label()), self.slab());
        self.f.terminate(format!("br i1 {condition}, label %b{side}, label %b{join}{note}"), &[side, join]);
        self.f.enter(side);
        let index = self.random.u32(..8).to_string();
        let place = self.word(&slab, &index);
        self.f.effect(format!("store volatile i32 {}, {place}, align 4", self.f.values[variable]));
        self.f.values[variable] = value;
        self.f.jump(join);
        self.f.enter(join);
    }

    /// A run of `if`s with a profile that has nothing to do with how they go.
    fn biased_ifs(&mut self) {
        let links = [(); 3].map(|()| (self.value(I1, false, 1), self.value(I32, false, 1)));
        let last = self.f.variable(I32, "%t".into());
        for (condition, value) in links {
            let weights = self.pick(&["i32 1, i32 1000", "i32 1000, i32 1"]);
            self.store_if(&condition, &format!(", !prof !{{!\"branch_weights\", {weights}}}"), last, value);
        }
        self.keep(I32, self.f.values[last].clone());
    }

    fn call_with_chosen_constant(&mut self) {
        let (condition, local) = (self.value(I1, false, 1), self.f.local("i32"));
        self.f.effect(format!("store i32 %t, ptr addrspace(5) {local}"));
        let [first, second] = [(); 2].map(|()| I32.constant(&mut self.random));
        let chosen = self.f.variable(I32, first);
        self.store_if(&condition, "", chosen, second);
        let old =
            self.f.impure(format!("call i32 @swap(ptr addrspace(5) {local}, i32 {})", self.f.values[chosen]));
        let new = self.f.impure(format!("load i32, ptr addrspace(5) {local}"));
        let both = self.binary("sub", I32, &old, &new);
        self.keep(I32, both);
    }

    fn masked_access(&mut self) {
        let element = Type::int(self.pick(&[8, 16, 32, 32, 64]));
        let (ty, (slab, space)) = (element.with_lanes(self.pick(&[2, 3, 4])), self.slab());
        let (mask_type, align) = (ty.with_bits(1), element.bits() / 8);
        let mask = if self.one_in(4) {
            mask_type.constant(&mut self.random)
        } else {
            self.value(mask_type, false, 1)
        };
        let (value, mask) = (self.value(ty, false, 1), format!("{mask_type} {mask}"));
        let (pointer, suffix, [load, store]) = if self.random.bool() {
            (format!("ptr addrspace({space}) align {align} {slab}"), format!("p{space}"), ["load", "store"])
        } else {
            let index_type = ty.with_bits(32);
            let indices = self.value(index_type, false, 1);
            let indices = self.binary("and", index_type, &indices, &index_type.splat(7));
            let pointers = self.f.pure(format!(
                "getelementptr inbounds {element}, ptr addrspace({space}) {slab}, {index_type} {indices}"
            ));
            let pointer = format!("<{} x ptr addrspace({space})> align {align} {pointers}", ty.lanes);
            (pointer, format!("v{}p{space}", ty.lanes), ["gather", "scatter"])
        };
        let suffix = format!("{}.{suffix}", ty.suffix());
        if self.random.bool() {
            self.f
                .effect(format!("call void @llvm.masked.{store}.{suffix}({ty} {value}, {pointer}, {mask})"));
        } else {
            let loaded = self
                .f
                .pure(format!("call {ty} @llvm.masked.{load}.{suffix}({pointer}, {mask}, {ty} {value})"));
            self.keep(ty, loaded);
        }
    }

    /// A pointer into the work-item's slab that carries its resource, and is chosen or stepped.
    fn through_buffer_pointer(&mut self) {
        let Some((slab, _)) = self.slabs.first().cloned() else { return };
        let resource = self.raw_resource(&slab, SLAB_BYTES);
        let start = self.f.pure(format!("addrspacecast ptr addrspace(8) {resource} to ptr addrspace(7)"));
        let [a, b] = [(); 2].map(|()| {
            let index = self.below(8, false);
            self.word(&(start.clone(), 7), &index).0
        });
        let condition = self.value(I1, false, 1);
        let chosen =
            self.f.pure(format!("select i1 {condition}, ptr addrspace(7) {a}, ptr addrspace(7) {b}"));
        let (pointer, trips) = (self.f.variable("ptr addrspace(7)", chosen), self.trips(4));
        self.repeat(&trips, |g, _| {
            let (ty, at) = (
                g.pick(&[I32, Type::int(16), Type::int(64), I32.with_lanes(3)]),
                g.f.values[pointer].clone(),
            );
            if g.random.bool() {
                let value = g.value(ty, false, 0);
                g.f.effect(format!("store {ty} {value}, ptr addrspace(7) {at}, align 4"));
            } else {
                let value = g.load(ty, &format!("ptr addrspace(7) {at}, align 4"));
                g.keep(ty, value);
            }
            g.f.values[pointer] = g.word(&(at, 7), "1").0;
        });
    }

    /// A record in registers that is changed under a branch, chosen, and perhaps passed through memory.
    fn aggregate_value(&mut self) {
        let [first, second] =
            [(); 2].map(|()| Some(self.scalar()).filter(|ty| ty.bits() <= 64).unwrap_or(I32));
        let ty = format!("{{ {first}, [2 x {second}], i8 }}");
        let members = [(first, "0"), (second, "1, 0"), (second, "1, 1"), (Type::int(8), "2")];
        let with_member = |g: &mut Self, record: &str| {
            let (member, path) = g.pick(&members);
            let value = g.value(member, false, 1);
            let value = g.without_nan(member, value);
            g.f.pure(format!("insertvalue {ty} {record}, {member} {value}, {path}"))
        };
        let (start, condition) = (with_member(self, "zeroinitializer"), self.value(I1, false, 1));
        let record = self.f.variable(&ty, start.clone());
        self.only_if(&condition, |g| g.f.values[record] = with_member(g, &start));
        let (changed, condition) =
            (with_member(self, &self.f.values[record].clone()), self.value(I1, false, 1));
        let mut value =
            self.f.pure(format!("select i1 {condition}, {ty} {changed}, {ty} {}", self.f.values[record]));
        if self.random.bool() {
            let (place, volatile) = (Place(self.f.local(&ty), 5, 4), self.pick(&["", "volatile "]));
            self.f.effect(format!("store {volatile}{ty} {value}, {place}, align 4"));
            value = self.f.impure(format!("load {ty}, {place}, align 4"));
        }
        for _ in 0..2 {
            let (member, path) = self.pick(&members);
            let part = self.f.pure(format!("extractvalue {ty} {value}, {path}"));
            self.keep(member, part);
        }
    }

    /// On small whole numbers, which no mode of rounding or flushing changes.
    fn float_atomic(&mut self) {
        let (ty, (slab, space)) = (Type { scalar: self.pick(&FLOATS), lanes: 1 }, self.slab());
        let [first, second] = [(); 2].map(|()| {
            let whole = self.below(32, false);
            let whole = self.binary("add", I32, &whole, "1");
            self.f.pure(format!("uitofp i32 {whole} to {ty}"))
        });
        let index = self.below(4, false);
        let address =
            self.f.pure(format!("getelementptr inbounds {ty}, ptr addrspace({space}) {slab}, i32 {index}"));
        let (place, align) = (Place(address, space, 0), ty.bits() / 8);
        self.f.effect(format!("store {ty} {first}, {place}, align {align}"));
        let op = self.pick(&["fadd", "fadd", "fsub", "fmin", "fmax", "fminimum", "xchg"]);
        let (scope, note) = (
            self.pick(&["", "syncscope(\"agent\") "]),
            self.pick(&["", ", !amdgpu.no.fine.grained.memory !{}"]),
        );
        let old = self
            .f
            .impure(format!("atomicrmw {op} {place}, {ty} {second} {scope}monotonic, align {align}{note}"));
        self.site(|g| g.keep(ty, old));
    }

    /// Something true that the optimizer is told, or poison that nothing depends on.
    fn promise(&mut self) {
        let ty = self.scalar().as_int();
        let (a, b) = (self.value(ty, false, 1), self.value(ty, false, 1));
        let value = match self.random.u32(..4) {
            0 => {
                let (name, limit) = self.pick(&[("%u", UNIFORM_LIMIT), ("%t", self.block)]);
                let test = self.pick(&["icmp ult", "icmp slt", "icmp ne"]);
                let holds = self.binary(test, I32, name, &limit.to_string());
                self.f.effect(format!("call void @llvm.assume(i1 {holds})"));
                let (op, bound) = (self.pick(&["udiv", "srem", "and", "ashr"]), self.random.u32(1..32));
                let value = self.binary(op, I32, name, &bound.to_string());
                return self.keep(I32, value);
            }
            1 => {
                let (shifted, fits) = (
                    self.binary("shl", ty, &a, &b),
                    self.binary("icmp ult", ty, &b, &(ty.bits() - 1).to_string()),
                );
                let shifted =
                    if self.random.bool() { self.f.pure(format!("freeze {ty} {shifted}")) } else { shifted };
                self.select(ty, &fits, ty, &shifted, &a)
            }
            2 => {
                let (both, sum) = (self.binary("and", ty, &a, &b), self.binary("or disjoint", ty, &a, &b));
                let is_apart = self.binary("icmp eq", ty, &both, "0");
                self.select(ty, &is_apart, ty, &sum, &b)
            }
            _ => {
                // The second test is poison only where the first is false.
                let (fits, difference) =
                    (self.binary("icmp uge", ty, &a, &b), self.binary("sub nuw", ty, &a, &b));
                let (predicate, bound) =
                    (self.pick(&super::values::INT_PREDICATES), ty.constant(&mut self.random));
                let second = self.binary(&format!("icmp {predicate}"), ty, &difference, &bound);
                let both = self.select(I1, &fits, I1, &second, "false");
                return self.keep(I1, both);
            }
        };
        self.keep(ty, value);
    }
}
