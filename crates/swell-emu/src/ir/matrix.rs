//! The intrinsics of matrix kernels: products, narrow conversions, and the loads that feed them.

use swell_ir::{Intrinsic, Type};
use swell_isa::{Opcode, Target};

use super::Machine;
use super::cell::{Cell, from_bytes, to_bytes};
use super::control::{Frame, Stacks};
use super::convergent::Call;
use crate::Fault;
use crate::alu::{MAX_LANES, lanes_of};
use crate::matrix::{Extras, Matrix, MatrixOptions};
use crate::memory::from_le;
use crate::narrow::{Choices, Conversion};
use crate::simd::Row;
use crate::transpose::Transpose;

pub(super) fn transpose_of(intrinsic: Intrinsic) -> Option<Transpose> {
    Transpose::of(match intrinsic {
        Intrinsic::DsReadTr4 => Opcode::DS_LOAD_B64_TR_B4,
        Intrinsic::DsReadTr6 => Opcode::DS_LOAD_B96_TR_B6,
        Intrinsic::DsReadTr8 => Opcode::DS_LOAD_B64_TR_B8,
        Intrinsic::DsReadTr16 => Opcode::DS_LOAD_B64_TR_B16,
        Intrinsic::GlobalLoadTrB64 => Opcode::GLOBAL_LOAD_TR_B64,
        Intrinsic::GlobalLoadTrB128 => Opcode::GLOBAL_LOAD_TR_B128,
        _ => return None,
    })
}

impl Machine<'_> {
    pub(super) fn load_transposed(
        &mut self,
        how: Transpose,
        frame: &mut Frame,
        stacks: &mut Stacks,
    ) -> Result<(), Fault> {
        let (call, mut rows, mut results) = (Call::new(frame, &self.target), [0; MAX_LANES], Vec::new());
        let mut is_known = true;
        for lane in lanes_of(frame.active & how.readers()) {
            let row = self
                .lane(stacks, lane)
                .read_bits(call.arg(0, lane)?, 0, how.bytes())
                .map_err(Fault::in_lane(lane))?;
            (rows[lane], is_known) = (row.unwrap_or(0), is_known && row.is_some());
        }
        lanes_of(frame.active)
            .for_each(|lane| from_bytes(call.ty, &how.column(&rows, lane).to_le_bytes(), &mut results));
        if !is_known {
            results.fill(None);
        }
        frame.set_results(&results);
        Ok(())
    }
}

impl Call<'_, '_> {
    /// In an observed run, all results are poison if one of `lanes` is off or has a poison operand.
    pub fn spoiled(&self, mut results: Vec<Cell>, lanes: u64) -> Vec<Cell> {
        let has_poison = |lane: usize| {
            (0..self.operands.len())
                .any(|place| self.arg(place, lane).is_ok_and(|it| it.cells.contains(&None)))
        };
        if self.frame.code.variant.is_some()
            && (lanes & !self.frame.active != 0 || lanes_of(lanes).any(has_poison))
        {
            results.fill(None);
        }
        results
    }

    /// The results of an intrinsic whose name spells its meaning. `name` is what follows `llvm.amdgcn.`.
    pub fn by_name(&self, name: &str, target: &Target, saturates: bool) -> Result<Option<Vec<Cell>>, String> {
        match Conversion::named(name, target) {
            Some(conversion) => Ok(self
                .convert(conversion, saturates)?
                .map(|results| self.spoiled(results, self.frame.active))),
            None if ["mfma.", "smfmac.", "wmma.", "swmmac."].iter().any(|it| name.starts_with(it)) => {
                let all = crate::alu::low_bits(self.lanes as u32);
                Ok(self.multiply(name, target)?.map(|results| self.spoiled(results, all)))
            }
            None => Ok(None),
        }
    }

    fn dwords(&self, place: usize, lane: usize) -> Result<Vec<u32>, String> {
        let value = self.arg(place, lane)?;
        let mut bytes = vec![0; value.ty.store_size() as usize];
        to_bytes(value, &mut bytes);
        Ok(bytes.chunks(4).map(|dword| from_le(dword) as u32).collect())
    }

    /// An operand as the registers that would hold it.
    fn fragment(&self, place: usize) -> Result<Vec<Row>, String> {
        let mut rows = vec![[0; MAX_LANES]; self.dwords(place, 0)?.len()];
        for lane in 0..self.lanes {
            rows.iter_mut().zip(self.dwords(place, lane)?).for_each(|(row, dword)| row[lane] = dword);
        }
        Ok(rows)
    }

    fn push_result(&self, dwords: impl Iterator<Item = u32>, results: &mut Vec<Cell>) {
        let mut bytes: Vec<u8> = dwords.flat_map(u32::to_le_bytes).collect();
        bytes.resize(self.ty.store_size() as usize, 0);
        from_bytes(self.ty, &bytes, results);
    }

    /// The sources come first, then the part that is read and the part that is replaced. The dword with
    /// that part is before the sources, but after them for a plain conversion to eight bits.
    fn convert(&self, conversion: Conversion, saturates: bool) -> Result<Option<Vec<Cell>>, String> {
        let (is_partial, count) = (conversion.is_partial(), conversion.sources());
        let first = usize::from(is_partial && !conversion.is_oldest());
        let fixed = count + 2 * usize::from(is_partial);
        if self.operands.len() < fixed {
            return Ok(None);
        }
        let choice = |is_present: bool, place: usize| if is_present { self.uniform(place) } else { Ok(0) };
        let source_part = choice(self.operands.len() > fixed, count + usize::from(is_partial))? as usize;
        let result_part = choice(is_partial, self.operands.len() - 1)? as usize;
        let mut results = Vec::new();
        for lane in lanes_of(self.frame.active) {
            let sources = (first..first + count)
                .map(|place| self.dwords(place, lane).map(Into::into))
                .collect::<Result<Vec<_>, _>>()?;
            let old = if is_partial { self.dwords(if first == 0 { count } else { 0 }, lane)?[0] } else { 0 };
            let dwords = conversion.run(&sources, Choices { source_part, result_part, old, saturates });
            self.push_result(dwords.into_iter(), &mut results);
        }
        Ok(Some(results))
    }

    /// A factor may follow a flag that says it is signed. What follows the accumulator varies.
    pub fn multiply(&self, name: &str, target: &Target) -> Result<Option<Vec<Cell>>, String> {
        let Some(matrix) = Matrix::of(name, target) else { return Ok(None) };
        let (mut options, mut matrices, mut rest) = (MatrixOptions::default(), Vec::new(), Vec::new());
        for place in 0..self.operands.len() {
            match (self.arg(place, 0)?.ty, matrices.len()) {
                (Type::I1, 3) if self.ty.scalar() == Type::I32 => options.clamp = self.uniform(place)? != 0,
                (Type::I1, 3) => options.high = self.uniform(place)? != 0,
                (Type::I1, which) => options.neg |= (self.uniform(place)? as u8) << which,
                (_, 3) => rest.push(place),
                _ => matrices.push(self.fragment(place)?),
            }
        }
        let [a, b, accumulator] = &mut matrices[..] else { return Ok(None) };
        let number = |place| self.uniform(place).map(|it| it as u16);
        let mut extras = Extras::None;
        match rest[..] {
            [] => {}
            [indices] => extras = Extras::Indices { dwords: self.fragment(indices)?[0], set: 0 },
            [indices, cbsz, abid] if name.starts_with("smfmac") => {
                let set = Matrix::index_set(number(cbsz)? | number(abid)? << 3);
                extras = Extras::Indices { dwords: self.fragment(indices)?[0], set };
            }
            [cbsz, abid, blgp] => options.broadcast = number(cbsz)? | number(abid)? << 3 | number(blgp)? << 7,
            [a_format, b_format, a_byte, a_scale, b_byte, b_scale] => {
                options.broadcast = number(a_format)? | number(b_format)? << 7;
                let scales = |byte, place| {
                    let shift = 8 * (number(byte)? & 3);
                    Ok::<_, String>(self.fragment(place)?[0].map(|dword| (dword >> shift) as u8))
                };
                let is_zero = |place: usize| self.frame.code.body.as_int(self.operands[place]) == Some(0);
                extras = if is_zero(a_scale) && is_zero(b_scale) {
                    Extras::UNSCALED
                } else {
                    Extras::Scales([scales(a_byte, a_scale)?, scales(b_byte, b_scale)?])
                };
            }
            _ => return Ok(None),
        }
        matrix.multiply_with([a, b], &extras, accumulator, options);
        let mut results = Vec::new();
        lanes_of(self.frame.active)
            .for_each(|lane| self.push_result(accumulator.iter().map(|row| row[lane]), &mut results));
        Ok(Some(results))
    }
}
