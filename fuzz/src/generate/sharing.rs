//! Random accesses to memory, and what lanes and waves tell each other.

use super::types::{I1, I32, Type};
use super::{Company, Feature, Generator, SLAB_BYTES};

const BARRIER: [&str; 3] = [
    "fence syncscope(\"workgroup\") release",
    "call void @llvm.amdgcn.s.barrier()",
    "fence syncscope(\"workgroup\") acquire",
];

/// A pointer, its address space and its alignment.
pub struct Place(pub String, pub u32, pub u32);

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ptr addrspace({}) {}", self.1, self.0)
    }
}

impl Generator<'_> {
    /// Gives the work-item its slabs. `own` is its part of the output, which starts as zeros.
    pub fn make_slabs(&mut self, own: &str) {
        let flat = self.f.pure(format!("addrspacecast ptr addrspace(1) {own} to ptr"));
        self.pointer = self.f.variable("ptr", flat);
        self.slabs = vec![(own.into(), 1); 3];
        if !self.allows(Feature::Memory) {
            return;
        }
        let private = self.pick(&["[64 x i8]", "[16 x i32]", "[4 x <4 x float>]", "{ i64, [14 x i32] }"]);
        let starts = [
            (3, format!("getelementptr inbounds [{SLAB_BYTES} x i8], ptr addrspace(3) @lds, i32 %t")),
            (5, format!("alloca {private}, align 16, addrspace(5)")),
        ];
        for (index, (space, start)) in starts.into_iter().enumerate() {
            self.site(|g| {
                let slab = Place(g.f.pure(start), space, 16);
                g.transfer("memcpy", &slab, &Place("%in".into(), 1, 16), &SLAB_BYTES.to_string());
                g.slabs[index + 1] = (slab.0, space);
            });
        }
    }

    pub fn save_slabs(&mut self, own: &str) {
        for (index, (slab, space)) in self.slabs.clone().into_iter().enumerate().skip(1) {
            self.site(|g| {
                if space != 1 {
                    let address = g.f.pure(format!(
                        "getelementptr inbounds [{SLAB_BYTES} x i8], ptr addrspace(1) {own}, i32 {index}"
                    ));
                    g.transfer(
                        "memcpy",
                        &Place(address, 1, 16),
                        &Place(slab, space, 16),
                        &SLAB_BYTES.to_string(),
                    );
                }
            });
        }
    }

    pub fn transfer(&mut self, name: &str, to: &Place, from: &Place, bytes: &str) {
        let [to_text, from_text] = [to, from]
            .map(|Place(pointer, space, align)| format!("ptr addrspace({space}) align {align} {pointer}"));
        self.f.effect(format!(
            "call void @llvm.{name}.p{}.p{}.i32({to_text}, {from_text}, i32 {bytes}, i1 false)",
            to.1, from.1
        ));
    }

    pub fn slab(&mut self) -> (String, u32) {
        let index = self.random.usize(..4);
        self.slabs.get(index).cloned().unwrap_or_else(|| (self.f.values[self.pointer].clone(), 0))
    }

    /// Somewhere in `slab` with room for `bytes`.
    fn place(&mut self, (slab, space): (String, u32), bytes: u32, align: u32) -> Place {
        let (places, uniform) = ((SLAB_BYTES - bytes) / align + 1, self.one_in(3));
        let mut index = if self.one_in(3) {
            self.below(1 << places.ilog2(), uniform)
        } else {
            self.random.u32(..places).to_string()
        };
        let flags = self.pick(&["", "inbounds ", "inbounds nuw "]);
        if flags.is_empty() && matches!(space, 3 | 5) && align > 1 && self.one_in(3) {
            // These addresses have 32 bits, so they ignore the top of an index.
            let any = self.value(I32, uniform, 0);
            let high = self.binary("shl", I32, &any, &(32 - align.ilog2()).to_string());
            index = self.binary("add", I32, &index, &high);
        }
        Place(
            self.f.pure(format!(
                "getelementptr {flags}[{align} x i8], ptr addrspace({space}) {slab}, i32 {index}"
            )),
            space,
            align,
        )
    }

    pub fn memory_access(&mut self) {
        self.uses(Feature::Memory);
        let ty = Some(self.any_type()).filter(|ty| ty.fills_bytes()).unwrap_or(I32);
        let (slab, bytes, volatile) =
            (self.slab(), ty.bits() / 8, if self.one_in(10) { "volatile " } else { "" });
        let align = if self.one_in(4) { self.pick(&[1, 2, 4]) } else { bytes.next_power_of_two().min(16) };
        match self.random.u32(..12) {
            0..4 => {
                let (place, value) = (self.place(slab, bytes, align), self.value(ty, false, 1));
                let value = self.without_nan(ty, value);
                self.f.effect(format!("store {volatile}{ty} {value}, {place}, align {align}"));
            }
            4..9 => {
                let slab = if self.one_in(6) { ("@table".into(), 4) } else { slab };
                let place = self.place(slab, bytes, align);
                let value = self.load(ty, &format!("{place}, align {align}"));
                self.keep(ty, value);
            }
            9 if slab.1 != 0 => {
                let (flat, condition) = (
                    self.f.pure(format!("addrspacecast ptr addrspace({}) {} to ptr", slab.1, slab.0)),
                    self.value(I1, false, 1),
                );
                let chosen = self
                    .f
                    .pure(format!("select i1 {condition}, ptr {flat}, ptr {}", self.f.values[self.pointer]));
                self.f.values[self.pointer] = self.pick(&[chosen, flat]);
            }
            _ => {
                let (other, sets) = (self.slab(), self.one_in(3));
                let bytes =
                    if self.one_in(4) { self.below(32, false) } else { self.random.u32(..=32).to_string() };
                let (to, from) = (self.place(slab, 32, align), self.place(other, 32, align));
                if !sets {
                    return self.transfer("memmove", &to, &from, &bytes);
                }
                let byte = if self.random.bool() { self.value(Type::int(8), false, 0) } else { "0".into() };
                self.f.effect(format!(
                    "call void @llvm.memset.p{}.i32({to}, i8 {byte}, i32 {bytes}, i1 false)",
                    to.1
                ));
            }
        }
    }

    /// On the work-item's own memory any operation will do; on a shared counter, order must not matter.
    pub fn atomic(&mut self) {
        self.uses(Feature::Atomics);
        let ty = Some(self.scalar()).filter(|ty| [8, 16, 64].contains(&ty.bits())).map_or(I32, Type::as_int);
        let (uniform, align) = (self.one_in(3), ty.bits() / 8);
        let value = self.value(ty, uniform, 1);
        let order = [
            self.pick(&["", "syncscope(\"agent\") ", "syncscope(\"workgroup\") "]),
            self.pick(&["monotonic", "seq_cst", "acq_rel"]),
        ]
        .concat();
        let ops = [
            "add",
            "xor",
            "or",
            "max",
            "umax",
            "min",
            "sub",
            "and",
            "umin",
            "xchg",
            "nand",
            "uinc_wrap",
            "udec_wrap",
        ];
        if !self.slabs.is_empty() && self.one_in(3) && ty.bits() >= 32 {
            let index = self.random.usize(..4);
            let address = self.f.pure(format!(
                "getelementptr inbounds i64, ptr addrspace(1) %out, i32 {}",
                index * 2 + usize::from(ty == I32)
            ));
            self.f.impure(format!("atomicrmw {} ptr addrspace(1) {address}, {ty} {value} syncscope(\"agent\") monotonic, align {align}", ops[index]));
            return;
        }
        let slab = self.slab();
        let place = self.place(slab, align, align);
        let old = if self.one_in(5) {
            let current = self.load(ty, &format!("{place}, align {align}"));
            let expected = self.pick(&[current, "0".into()]);
            let pair = self.f.impure(format!(
                "cmpxchg {place}, {ty} {expected}, {ty} {value} {order} monotonic, align {align}"
            ));
            let swapped = self.f.pure(format!("extractvalue {{ {ty}, i1 }} {pair}, 1"));
            self.keep(I1, swapped);
            self.f.pure(format!("extractvalue {{ {ty}, i1 }} {pair}, 0"))
        } else {
            let op = self.pick(&ops);
            self.f.impure(format!("atomicrmw {op} {place}, {ty} {value} {order}, align {align}"))
        };
        self.keep(ty, old);
    }

    pub fn cross_lane(&mut self) {
        self.uses(Feature::CrossLane);
        let (together, value) = (self.company == Company::Workgroup, self.value(I32, false, 1));
        let full = together && self.block.is_multiple_of(64);
        let (name, args) = match self.random.u32(..10) {
            0 | 1 if together => return self.exchange(),
            2 if together => {
                ("readlane.i32", format!("i32 {value}, i32 {}", self.binary("urem", I32, "%u", "5")))
            }
            3 if full => {
                let lane = self.below(32, false);
                ("ds.bpermute", format!("i32 {}, i32 {value}", self.binary("shl", I32, &lane, "2")))
            }
            4 if full => ("ds.swizzle", format!("i32 {value}, i32 {}", self.random.u32(..0x8100))),
            5 | 6 if full => {
                let (quad, row) =
                    (self.random.u32(..0x100), self.random.u32(0x101..0x110) + self.pick(&[0, 0x10, 0x20]));
                let (control, rows, banks) = (
                    self.pick(&[quad, row, 0x140, 0x141]),
                    self.pick(&[15, 15, 5]),
                    self.pick(&[15, 15, 12]),
                );
                let old = if self.random.bool() { self.value(I32, false, 0) } else { "0".into() };
                (
                    "update.dpp.i32",
                    format!(
                        "i32 {old}, i32 {value}, i32 {control}, i32 {rows}, i32 {banks}, i1 {}",
                        self.random.bool()
                    ),
                )
            }
            choice if choice % 2 == 0 => ("readfirstlane.i32", format!("i32 {value}")),
            _ => {
                let condition = self.value(I1, false, 1);
                let votes = self.f.pure(format!("call i64 @llvm.amdgcn.ballot.i64(i1 {condition})"));
                return self.keep(Type::int(64), votes);
            }
        };
        let result = self.f.pure(format!("call i32 @llvm.amdgcn.{name}({args})"));
        self.keep(I32, result);
    }

    /// Reads the LDS of another work-item, between two barriers.
    fn exchange(&mut self) {
        let (space, peer) = (self.slabs[1].1, self.below(self.block, false));
        if space != 3 {
            return BARRIER.into_iter().for_each(|line| self.f.effect(line.into()));
        }
        let slab = self
            .f
            .pure(format!("getelementptr inbounds [{SLAB_BYTES} x i8], ptr addrspace(3) @lds, i32 {peer}"));
        let place = self.place((slab, 3), 4, 4);
        BARRIER.into_iter().for_each(|line| self.f.effect(line.into()));
        let value = self.load(I32, &format!("{place}, align 4"));
        BARRIER.into_iter().for_each(|line| self.f.effect(line.into()));
        self.keep(I32, value);
    }
}
