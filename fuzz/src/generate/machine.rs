//! What is particular to the GPU: buffers, matrices, inline assembly and whole-wave mode.
//!
//! The interpreter has neither of the last two. Each use is a call to a twin: a function with one body for
//! the compiler, and another in plain IR for the interpreter.

use super::types::{FLOATS, I32, Type};
use super::{Company, Feature, Generator, INPUT_BYTES, SLAB_BYTES};

/// Of `%a` and `%b`, giving `%r`; all are `i32`.
pub struct Twin {
    pub name: &'static str,
    pub compiled: &'static str,
    pub interpreted: &'static str,
}

/// The instructions are spelt alike on every GPU, and have no hazard among themselves.
#[rustfmt::skip]
pub const ASSEMBLY: [Twin; 9] = [
    Twin {
        name: "@asm_plain",
        compiled: r#"%r = call i32 asm "v_xor_b32 $0, $1, $2 ; a comment", "=v,v,v"(i32 %a, i32 %b)"#,
        interpreted: "%r = xor i32 %a, %b",
    },
    Twin {
        name: "@asm_tied",
        compiled: r#"%r = call i32 asm "v_and_b32 $0, $2, $0\0Av_lshlrev_b32 $0, 3, $0", "=v,0,v"(i32 %a, i32 %b)"#,
        interpreted: "%c = and i32 %a, %b  %r = shl i32 %c, 3",
    },
    Twin {
        name: "@asm_early",
        compiled: r#"%r = call i32 asm "v_not_b32 $0, $1\0Av_or_b32 $0, $0, $2\0Av_max_u32 $0, $0, $1", "=&v,v,v"(i32 %a, i32 %b)"#,
        interpreted: "%c = xor i32 %a, -1  %d = or i32 %c, %b  %r = call i32 @llvm.umax.i32(i32 %d, i32 %a)",
    },
    Twin {
        name: "@asm_clobber",
        compiled: r#"%r = call i32 asm "v_mov_b32 v3, $1\0As_mov_b32 s8, 77\0Av_xor_b32 v3, s8, v3\0Av_min_u32 $0, v3, $2", "=v,v,v,~{v3},~{s8}"(i32 %a, i32 %b)"#,
        interpreted: "%c = xor i32 %a, 77  %r = call i32 @llvm.umin.i32(i32 %c, i32 %b)",
    },
    Twin {
        name: "@asm_named",
        compiled: r#"%r = call i32 asm "v_or_b32 v1, v5, v0", "={v1},{v5},{v0}"(i32 %a, i32 %b)"#,
        interpreted: "%r = or i32 %a, %b",
    },
    Twin {
        name: "@asm_pair",
        compiled: r#"%p = call { i32, i32 } asm "v_swap_b32 $0, $1", "=v,=v,0,1"(i32 %a, i32 %b)
  %c = extractvalue { i32, i32 } %p, 0  %d = extractvalue { i32, i32 } %p, 1  %r = sub i32 %c, %d"#,
        interpreted: "%r = sub i32 %b, %a",
    },
    Twin {
        name: "@asm_loop",
        compiled: r#"%p = call { i32, i32 } asm "s_mov_b32 $1, 3\0A1:\0Av_lshlrev_b32 $0, 1, $0\0As_sub_u32 $1, $1, 1\0As_cmp_lg_u32 $1, 0\0As_cbranch_scc1 1b", "=v,=&s,0,~{scc}"(i32 %a)
  %r = extractvalue { i32, i32 } %p, 0"#,
        interpreted: "%r = shl i32 %a, 3",
    },
    Twin {
        name: "@asm_repeat",
        compiled: r#"%r = call i32 asm sideeffect ".rept 2\0AV_LSHRREV_B32 $0, $2, $0\0A.endr", "=v,0,n"(i32 %a, i32 2)"#,
        interpreted: "%r = lshr i32 %a, 4",
    },
    Twin {
        name: "@asm_wide",
        compiled: r#"%c = zext i32 %a to i64  %d = call i64 asm "v_lshlrev_b64 $0, $2, $1", "=&v,v,v"(i64 %c, i32 %b)
  %e = lshr i64 %d, 20  %r = trunc i64 %e to i32"#,
        interpreted: "%c = zext i32 %a to i64  %m = and i32 %b, 63  %n = zext i32 %m to i64  %d = shl i64 %c, %n
  %e = lshr i64 %d, 20  %r = trunc i64 %e to i32",
    },
];

/// How many active lanes have an odd `%a`, plus `%b`: in rows of 16, and then in a loop over the rows.
pub const WHOLE_WAVE: Twin = Twin {
    name: "@whole_wave",
    compiled: "%odd = and i32 %a, 1
  %s0 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %odd, i32 0)
  %d0 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %s0, i32 273, i32 15, i32 15, i1 false)  %s1 = add i32 %s0, %d0
  %d1 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %s1, i32 274, i32 15, i32 15, i1 false)  %s2 = add i32 %s1, %d1
  %d2 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %s2, i32 276, i32 15, i32 15, i1 false)  %s3 = add i32 %s2, %d2
  %d3 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %s3, i32 280, i32 15, i32 15, i1 false)  %s4 = add i32 %s3, %d3
  %lanes = call i32 @llvm.amdgcn.wavefrontsize()
  br label %row
row:
  %last = phi i32 [ 15, %entry ], [ %next, %row ]
  %sum = phi i32 [ 0, %entry ], [ %more, %row ]
  %part = call i32 @llvm.amdgcn.readlane.i32(i32 %s4, i32 %last)
  %more = add i32 %sum, %part
  %next = add i32 %last, 16
  %again = icmp ult i32 %next, %lanes
  br i1 %again, label %row, label %done, !llvm.loop !14
done:
  %all = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %more)
  %r = add i32 %all, %b",
    interpreted: "%odd = trunc i32 %a to i1  %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %odd)
  %count = call i64 @llvm.ctpop.i64(i64 %votes)  %all = trunc i64 %count to i32  %r = add i32 %all, %b",
};

/// Tells the compiled kernel from the interpreted one.
pub const IS_COMPILED: Twin =
    Twin { name: "@is_compiled", compiled: "%r = add i32 1, 0", interpreted: "%r = add i32 0, 0" };

impl Twin {
    pub fn definition(&self, body: &str) -> String {
        let attributes =
            if self.name == WHOLE_WAVE.name { "alwaysinline convergent" } else { "alwaysinline" };
        format!(
            "define internal i32 {}(i32 %a, i32 %b) {attributes} {{\nentry:\n  {body}\n  ret i32 %r\n}}\n\n",
            self.name
        )
    }
}

impl Generator<'_> {
    pub fn inline_assembly(&mut self) {
        self.uses(Feature::Assembly);
        let twin = &ASSEMBLY[self.random.usize(..ASSEMBLY.len())];
        self.call_twin(twin);
    }

    pub fn whole_wave(&mut self) {
        self.uses(Feature::WholeWave);
        self.call_twin(&WHOLE_WAVE);
    }

    fn call_twin(&mut self, twin: &Twin) {
        let uniform = self.one_in(4);
        let (a, b) = (self.value(I32, uniform, 1), self.value(I32, false, 1));
        let result = self.f.pure(format!("call i32 {}(i32 {a}, i32 {b})", twin.name));
        self.keep(I32, result);
    }

    pub fn raw_resource(&mut self, base: &str, bytes: u32) -> String {
        /// Makes the range check count bytes, on every GPU.
        const RAW: u32 = 0x3102_7000;
        self.f.pure(format!(
            "call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) {base}, i16 0, i64 {bytes}, i32 {RAW})"
        ))
    }

    /// Through a resource for the input, or for the work-item's own slab. Some offsets are out of its range.
    pub fn buffer_access(&mut self) {
        self.uses(Feature::Buffers);
        let own = self.slabs.first().filter(|_| self.random.bool()).map(|slab| slab.0.clone());
        let (base, bytes) = own.clone().map_or(("%in".into(), INPUT_BYTES / 4), |slab| (slab, SLAB_BYTES));
        let resource = self.raw_resource(&base, bytes);
        let ty = self.pick(&[Type::int(8), Type::int(16), I32, I32, I32.with_lanes(2), I32.with_lanes(4)]);
        let (size, uniform) = (ty.bits() / 8, self.one_in(3));
        let index = self.below(2 * bytes / size, uniform);
        let (offset, further) =
            (self.binary("mul", I32, &index, &size.to_string()), self.pick(&[0, 0, 16, 4096]));
        let offset = self.binary("add", I32, &offset, &further.to_string());
        let (name, place) = (
            "@llvm.amdgcn.raw.ptr.buffer",
            format!("ptr addrspace(8) {resource}, i32 {offset}, i32 0, i32 0"),
        );
        let result = match self.random.u32(..if own.is_some() { 3 } else { 1 }) {
            1 => {
                let value = self.value(ty, false, 1);
                return self
                    .f
                    .effect(format!("call void {name}.store.{}({ty} {value}, {place})", ty.suffix()));
            }
            2 if ty == I32 => {
                let (op, value) = (self.pick(&["add", "xor", "umax", "swap"]), self.value(ty, false, 1));
                self.f.impure(format!("call i32 {name}.atomic.{op}.i32(i32 {value}, {place})"))
            }
            _ => self.f.pure(format!("call {ty} {name}.load.{}({place})", ty.suffix())),
        };
        self.keep(ty, result);
    }

    /// A chain of products of 16 by 16 halves, each of which may feed the next one's factors.
    pub fn matrix_product(&mut self) {
        let (gpu, wave64) = self.gpu;
        let (name, halves, floats, rest) = match (gpu.get(..5).unwrap_or(gpu), wave64) {
            _ if self.company != Company::Workgroup || !self.block.is_multiple_of(64) => return,
            ("gfx11", _) => ("wmma.f32.16x16x16.f16", 16, if wave64 { 4 } else { 8 }, ""),
            ("gfx12", false) => ("wmma.f32.16x16x16.f16", 8, 8, ""),
            ("gfx12", true) => ("wmma.f32.16x16x16.f16", 4, 4, ""),
            _ if gpu == "gfx90a" || gpu.starts_with("gfx94") || gpu.starts_with("gfx95") => {
                ("mfma.f32.16x16x16f16", 4, 4, ", i32 0, i32 0, i32 0")
            }
            _ => return,
        };
        self.uses(Feature::Matrices);
        let (factor, sum) =
            (Type { scalar: FLOATS[1], lanes: halves }, Type { scalar: FLOATS[0], lanes: floats });
        let suffix =
            if rest.is_empty() { format!(".{}.{}", sum.suffix(), factor.suffix()) } else { String::new() };
        let start = if self.random.bool() { sum.splat(0) } else { self.input(sum, "%t") };
        let (total, trips) = (self.f.variable(sum, start), self.random.u32(1..4).to_string());
        self.repeat(&trips, |g, count| {
            for _ in 0..g.random.u32(1..3) {
                let (c, index) = (g.f.values[total].clone(), g.binary("add", I32, "%t", count));
                let a = if g.one_in(3) { g.convert(sum, c.clone(), factor) } else { g.input(factor, &index) };
                let b = g.input(factor, "%t");
                let product = format!(
                    "call {sum} @llvm.amdgcn.{name}{suffix}({factor} {a}, {factor} {b}, {sum} {c}{rest})"
                );
                g.f.values[total] = g.f.pure(product);
            }
        });
        self.keep(sum, self.f.values[total].clone());
    }
}
