//! The intrinsics that load, store and sample images.

use swell_ir::{Align, Op, Type};
use swell_isa::{Generation, parse_image_intrinsic};

use super::Machine;
use super::access::Lane;
use super::cell::{Arg, Cell};
use super::control::{Frame, Stacks};
use crate::Fault;
use crate::alu::lanes_of;
use crate::texture::{ImageOperation, Texel, Texture, channels_of};

const POINTER: Type = Type::ptr(swell_ir::space::GLOBAL);

impl Machine<'_> {
    /// The results of the active lanes, if the interpreter has the intrinsic. `name` follows `image.`.
    pub(super) fn access_image(
        &mut self,
        name: &str,
        frame: &Frame,
        stacks: &mut Stacks,
    ) -> Result<Option<Vec<Cell>>, Fault> {
        let (body, generation) = (frame.code.body, self.target.generation());
        let (ty, operands) = (body.ty(frame.inst), body.args(frame.inst));
        let is_plain = |ty: Type| !ty.is_aggregate() && ty.scalar_bits() != 16;
        let operation = parse_image_intrinsic(name).and_then(|(opcode, _)| ImageOperation::of(opcode));
        let Some(operation) =
            operation.filter(|_| is_plain(ty) && operands.iter().all(|&it| is_plain(body.ty(it))))
        else {
            return Ok(None);
        };
        let mut results = Vec::new();
        for lane in lanes_of(frame.active) {
            let args = operands.iter().map(|&it| frame.get(it, lane)).collect::<Result<Vec<_>, _>>()?;
            let channels = access(&mut self.lane(stacks, lane), operation, generation, &args);
            let channels = channels.map_err(Fault::in_lane(lane))?.into_iter().chain(std::iter::repeat(None));
            results.extend(channels.take(if ty == Type::VOID { 0 } else { ty.lanes() as usize }));
        }
        Ok(Some(results))
    }
}

fn dwords(args: &[Arg]) -> Option<Vec<u32>> {
    args.iter().flat_map(|arg| arg.cells).map(|&cell| Some(cell? as u32)).collect()
}

/// The arguments are: any data, the channel mask, the coordinates, the image, any sampler and whether it is
/// unnormalized, and two of flags. Gives the channels that were read, or none if they are poison.
fn access(
    lane: &mut Lane,
    operation: ImageOperation,
    generation: Generation,
    args: &[Arg],
) -> Result<Vec<Cell>, String> {
    let (data, args) = args.split_at(usize::from(operation == ImageOperation::Store).min(args.len()));
    let (mask, coordinates, image, sampler) = match (operation, args) {
        (ImageOperation::Sample, [mask, coordinates @ .., image, sampler, is_unnormalized, _, _]) => {
            (mask, coordinates, image, Some((sampler, is_unnormalized.at(0) == Some(1))))
        }
        (_, [mask, coordinates @ .., image, _, _]) => (mask, coordinates, image, None),
        _ => return Err("the call has too few arguments for an image".into()),
    };
    let descriptor = |arg: &Arg| dwords(&[*arg]).ok_or("undefined behaviour: a descriptor is poison");
    let (texture, mask) =
        (Texture::new(&descriptor(image)?, generation)?, mask.defined("the mask")? as u8 & 15);
    let Some(coordinates) = dwords(coordinates) else {
        return if data.is_empty() {
            Ok(Vec::new())
        } else {
            Err("undefined behaviour: a coordinate is poison".into())
        };
    };
    let coordinates = [0, 1, 2].map(|axis| coordinates.get(axis).copied().unwrap_or(0));
    let element = data.first().map_or(Type::I32, |data| data.ty.scalar());
    let (ty, plain) = (Type::vector(element, texture.channels as u32), swell_ir::Access::plain(Align::DWORD));
    if let Some(data) = data.first() {
        let mut cells = [Some(0); 4];
        channels_of(mask).zip(data.cells).for_each(|(channel, &cell)| cells[channel] = cell);
        if let Some(address) = texture.address(coordinates) {
            let address = [Some(address.into())];
            let args = [Arg { ty, cells: &cells[..texture.channels] }, Arg { ty: POINTER, cells: &address }];
            lane.access(Op::Store(plain), Type::VOID, &args, false, &mut Vec::new())?;
        }
        return Ok(Vec::new());
    }
    let mut is_known = true;
    let mut fetch = |address: u64| {
        let (mut cells, address) = (Vec::new(), [Some(address.into())]);
        lane.access(Op::Load(plain), ty, &[Arg { ty: POINTER, cells: &address }], false, &mut cells)?;
        is_known &= !cells.contains(&None);
        Ok([0, 1, 2, 3].map(|channel| cells.get(channel).copied().flatten().unwrap_or(0) as u32))
    };
    let texel = match (sampler, texture.address(coordinates)) {
        (Some((sampler, is_unnormalized)), _) => {
            texture.sample(&descriptor(sampler)?, is_unnormalized, coordinates, &mut fetch)?
        }
        (None, Some(address)) => texture.select(fetch(address)?),
        (None, None) => Texel::default(),
    };
    Ok(channels_of(mask).map(|channel| is_known.then_some(texel[channel].into())).collect())
}
