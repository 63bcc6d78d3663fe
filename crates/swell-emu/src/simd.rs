//! Runs loops over a wave's lanes with the host's vector instructions.

use crate::alu::MAX_LANES;

/// A dword for each lane.
pub(crate) type Row = [u32; MAX_LANES];

/// Loops take this many lanes at a time. With a fixed count they need no code for a remainder.
pub(crate) const BATCH: usize = 32;

/// A vector that straddles two of the host's cache lines is slow to read back.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Aligned<T>(pub T);

/// Proof that the host has vector instructions with a fused multiply-add.
#[derive(Clone, Copy)]
pub(crate) struct Simd {
    /// Whether it also has 32 registers of 512 bits.
    is_wide: bool,
}

impl Simd {
    #[cfg(target_arch = "x86_64")]
    pub fn detect() -> Option<Simd> {
        let is_wide = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Simd { is_wide })
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn detect() -> Option<Simd> {
        Some(Simd { is_wide: false })
    }

    /// This host's, and those of the hosts that have less.
    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Simd> {
        Simd::detect().into_iter().flat_map(|simd| [simd, Simd { is_wide: false }])
    }

    /// Compiles `work`, and what is inlined into it, for each width of those instructions. It is told whether
    /// it has the wider.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    #[allow(
        unsafe_code,
        reason = "x86-64's baseline has a quarter of the width, and calls a library for fma"
    )]
    pub fn run<T>(self, work: impl FnOnce(bool) -> T) -> T {
        #[inline]
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<T>(work: impl FnOnce(bool) -> T) -> T {
            work(false)
        }
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<T>(work: impl FnOnce(bool) -> T) -> T {
            work(true)
        }
        // SAFETY: only `detect` makes a `Simd`, once it has found those features.
        unsafe { if self.is_wide { with_avx512(work) } else { with_avx2(work) } }
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce(bool) -> T) -> T {
        work(self.is_wide)
    }
}

/// The first lane of each batch.
#[inline(always)]
pub(crate) fn batches(lanes: usize) -> impl Iterator<Item = usize> {
    (0..(lanes / BATCH).min(MAX_LANES / BATCH)).map(|batch| batch * BATCH)
}

/// Sets the first `lanes` of `row`, each from its number and its old value.
#[inline(always)]
pub(crate) fn update(row: &mut Row, lanes: usize, value: impl Fn(usize, u32) -> u32) {
    for first in batches(lanes) {
        // Nothing that `value` reads can overlap a local array.
        let mut batch = [0; BATCH];
        for (lane, new) in batch.iter_mut().enumerate() {
            *new = value(first + lane, row[first + lane]);
        }
        row[first..first + BATCH].copy_from_slice(&batch);
    }
}

/// All ones if `mask` has the bit of `lane`.
#[inline(always)]
pub(crate) fn spread(mask: u64, lane: usize) -> u32 {
    let half = (mask >> (lane / BATCH * BATCH)) as u32;
    if half & 1 << (lane % BATCH) != 0 { u32::MAX } else { 0 }
}

/// The value of the `f16` in the low half of `bits`, without a branch.
#[inline(always)]
pub(crate) fn widen_half(bits: u32) -> f32 {
    const REBIAS: u32 = (127 - 15) << 23;
    const MIN_NORMAL: u32 = REBIAS + (1 << 23);
    let size = (bits & 0x7fff) << 13;
    let denormal = (f32::from_bits(size + MIN_NORMAL) - f32::from_bits(MIN_NORMAL)).to_bits();
    let other = size + if size >= 31 << 23 { 2 * REBIAS } else { REBIAS };
    f32::from_bits(if size < 1 << 23 { denormal } else { other } | (bits & 0x8000) << 16)
}

/// The nearest `f16` to a number, without a branch.
#[inline(always)]
pub(crate) fn narrow_to_half(value: f32) -> u32 {
    let size = value.abs().to_bits().min(65536f32.to_bits());
    // The last place of 0.5 is that of a denormal half.
    let denormal = (f32::from_bits(size) + 0.5).to_bits() - 0.5f32.to_bits();
    let normal = (size + 0xfff + (size >> 13 & 1)).wrapping_sub((127 - 15) << 23) >> 13;
    value.to_bits() >> 16 & 0x8000 | if size < (127 - 14) << 23 { denormal } else { normal }
}
