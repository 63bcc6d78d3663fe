//! A wave's registers.

use swell_isa::{Feature, Operand, Reg, Target};

use super::program::Registers;
use crate::alu::{MAX_LANES, Mode, lanes_of, low_bits};
use crate::crosslane::PerLane;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE, garbage};
use crate::simd::{BATCH, Row, batches, spread, update};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    AtBarrier,
    Ended,
}

#[derive(Clone)]
pub(super) struct Wave {
    pub target: Target,
    pub lanes: usize,
    /// A bit for each of them.
    all_lanes: u64,
    /// Its place in the workgroup.
    pub index: usize,
    pub pc: u64,
    pub state: State,
    /// Whether it has arrived at the barrier that the workgroup is to pass next.
    pub signalled: bool,
    /// By register number, so with `vcc`, `exec` and `scc`.
    pub sgprs: [u32; 256],
    vectors: Vec<[u32; MAX_LANES]>,
    first_agpr: usize,
    pub mode: u32,
    /// gfx10's `FLAT_SCRATCH`, which is not an SGPR.
    pub flat_scratch: [u32; 2],
    /// Whether `s_set_gpr_idx_on` is in force.
    pub indexing: bool,
}

impl Wave {
    /// A wave whose registers all hold garbage.
    pub fn new(target: Target, registers: Registers) -> Wave {
        let vector =
            |index: usize| std::array::from_fn(|lane| garbage((256 + index * MAX_LANES + lane) as u64));
        let mut sgprs = std::array::from_fn(|index| garbage(index as u64));
        sgprs[usize::from(Reg::SCC.0)] = 1;
        Wave {
            target,
            lanes: target.wave_size() as usize,
            all_lanes: low_bits(target.wave_size()),
            index: 0,
            pc: 0,
            state: State::Running,
            signalled: false,
            sgprs,
            vectors: (0..registers.total).map(vector).collect(),
            first_agpr: registers.vgprs,
            mode: 0,
            flat_scratch: [0; 2],
            indexing: false,
        }
    }

    /// The float rules in force.
    #[inline]
    pub fn float_mode(&self) -> Mode {
        let mode = if self.target.has(Feature::IeeeMode) {
            self.mode
        } else {
            self.mode & !Mode::IEEE | Mode::DX10_CLAMP
        };
        Mode(mode & !Mode::FNUZ | if self.target.has(Feature::FnuzFloats) { Mode::FNUZ } else { 0 })
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(Reg::EXEC)
    }

    #[inline]
    pub fn mask(&self, reg: Reg) -> u64 {
        self.pair(reg) & self.all_lanes
    }

    #[inline]
    fn pair(&self, reg: Reg) -> u64 {
        let index = usize::from(reg.0);
        u64::from(self.sgprs[index & 255]) | u64::from(self.sgprs[(index + 1) & 255]) << 32
    }

    #[inline]
    pub fn scc(&self) -> bool {
        self.sgprs[usize::from(Reg::SCC.0)] != 0
    }

    #[inline]
    pub fn set_scc(&mut self, scc: bool) {
        self.sgprs[usize::from(Reg::SCC.0)] = scc.into();
    }

    pub fn m0(&self) -> u32 {
        self.sgprs[usize::from(Reg::M0.0)]
    }

    /// The value of a constant, or of up to two scalar registers.
    #[inline]
    pub fn scalar(&self, operand: Operand) -> u64 {
        let (reg, dwords) = match operand {
            Operand::Reg(reg, dwords) => (reg, dwords),
            Operand::Const(bits) => return bits,
            Operand::Literal(bits) => return bits.into(),
            Operand::Off => return 0,
        };
        let value = match reg {
            Reg(..124) => self.pair(reg),
            Reg::NULL => 0,
            Reg::SHARED_BASE => SHARED_APERTURE,
            Reg::SHARED_LIMIT => SHARED_APERTURE | 0xffff_ffff,
            Reg::PRIVATE_BASE => PRIVATE_APERTURE,
            Reg::PRIVATE_LIMIT => PRIVATE_APERTURE | 0xffff_ffff,
            Reg::VCCZ => (self.mask(Reg::VCC) == 0).into(),
            Reg::EXECZ => (self.exec() == 0).into(),
            Reg::SCC => self.scc().into(),
            _ => self.pair(reg),
        };
        if dwords == 1 { value & 0xffff_ffff } else { value }
    }

    #[inline]
    pub fn resource(&self, operand: Operand) -> u128 {
        let reg = operand.reg().unwrap_or(Reg::NULL);
        u128::from(self.pair(reg)) | u128::from(self.pair(reg.offset(2))) << 64
    }

    #[inline]
    pub fn set_scalar(&mut self, operand: Operand, value: u64) {
        let numbers = operand.reg_numbers();
        if !numbers.is_empty() {
            self.sgprs[numbers.start & 255] = value as u32;
        }
        if numbers.len() > 1 {
            self.sgprs[(numbers.start + 1) & 255] = (value >> 32) as u32;
        }
    }

    #[inline]
    fn slot(&self, reg: Reg, dword: usize) -> usize {
        usize::from(reg.0 & 255) + dword + if reg >= const { Reg::agpr(0) } { self.first_agpr } else { 0 }
    }

    /// The `dword`th register of a tuple. As on hardware, one that is out of range reads as `v0`.
    #[inline]
    pub fn vgpr(&self, reg: Reg, dword: usize) -> &[u32; MAX_LANES] {
        self.vectors.get(self.slot(reg, dword)).unwrap_or_else(|| &self.vectors[0])
    }

    /// Nothing for a register that is out of range, to which writes are dropped.
    #[inline]
    pub fn vgpr_mut(&mut self, reg: Reg, dword: usize) -> Option<&mut [u32; MAX_LANES]> {
        let slot = self.slot(reg, dword);
        self.vectors.get_mut(slot)
    }

    /// The registers of a tuple, if all are in range.
    pub fn tuple(&self, reg: Reg, dwords: u8) -> Option<&[Row]> {
        self.vectors.get(self.slot(reg, 0)..self.slot(reg, dwords.into()))
    }

    /// Two tuples to read and one to write, if all are in vector registers and none overlaps another.
    pub fn tuples(&mut self, read: [Operand; 2], written: Operand) -> Option<([&[Row]; 2], &mut [Row])> {
        let range = |operand| match operand {
            Operand::Reg(reg, dwords) if !reg.is_scalar() => {
                Some(self.slot(reg, 0)..self.slot(reg, dwords.into()))
            }
            _ => None,
        };
        let [a, b, written] = [range(read[0])?, range(read[1])?, range(written)?];
        let [a, b, written] = self.vectors.get_disjoint_mut([a, b, written]).ok()?;
        Some(([a, b], written))
    }

    /// Writes the `dword`th register of a tuple in the `enabled` lanes, apart from the `kept` bits.
    #[inline(always)]
    pub fn write_row(&mut self, reg: Reg, dword: usize, values: &Row, enabled: u64, kept: u32) {
        let (lanes, is_whole) = (self.lanes, enabled == self.all_lanes);
        let Some(register) = self.vgpr_mut(reg, dword) else { return };
        if kept == 0 && is_whole {
            for first in batches(lanes) {
                register[first..first + BATCH].copy_from_slice(&values[first..first + BATCH]);
            }
        } else {
            update(register, lanes, |lane, old| old ^ (old ^ values[lane]) & spread(enabled, lane) & !kept);
        }
    }

    /// Reads up to two dwords of any operand, in every lane.
    #[inline]
    pub fn read(&self, operand: Operand, values: &mut PerLane) {
        let values = &mut values[..self.lanes];
        match operand {
            Operand::Reg(reg, dwords) if !reg.is_scalar() => {
                values.iter_mut().zip(self.vgpr(reg, 0)).for_each(|(value, &low)| *value = low.into());
                if dwords > 1 {
                    values
                        .iter_mut()
                        .zip(self.vgpr(reg, 1))
                        .for_each(|(value, &high)| *value |= u64::from(high) << 32);
                }
            }
            _ => values.fill(self.scalar(operand)),
        }
    }

    pub fn values(&self, operand: Operand) -> PerLane {
        let mut values = [0; MAX_LANES];
        self.read(operand, &mut values);
        values
    }

    /// Writes up to two dwords of a vector operand in the `enabled` lanes, apart from the `kept` bits.
    #[inline]
    pub fn write(&mut self, operand: Operand, values: &PerLane, enabled: u64, kept: u32) {
        let (Operand::Reg(reg, dwords), lanes) = (operand, self.lanes) else { return };
        for dword in 0..usize::from(dwords.min(2)) {
            let Some(register) = self.vgpr_mut(reg, dword) else { continue };
            let merge = |old: u32, new: u64| old & kept | (new >> (dword * 32)) as u32 & !kept;
            if enabled == low_bits(lanes as u32) {
                register[..lanes].iter_mut().zip(values).for_each(|(old, &new)| *old = merge(*old, new));
            } else {
                lanes_of(enabled).for_each(|lane| register[lane] = merge(register[lane], values[lane]));
            }
        }
    }
}
