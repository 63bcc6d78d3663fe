//! AMD GPU targets, their opcode table, and its encoder, decoder and assembly text.
//!
//! Internal to swell: this API may change in any release.

mod chips;
mod codec;
mod constant;
mod image;
mod instruction;
mod modifiers;
mod opcode;
mod register;
mod target;
mod text;
mod wait;

pub use chips::{Feature, Generation, Isa};
pub use codec::{
    DecodeError, EncodeError, Encoded, can_lead_pair, can_pair, constant_bus_uses, decode, encode,
    encode_packet, encode_pair, fits_pair, fits_short, has_short_form, validate,
};
pub use image::{IMAGE_DIMENSIONS, ImageMode, parse_image_intrinsic};
pub use instruction::{Instruction, Operand, Packet};
pub use modifiers::{Cache, Dpp, DppControl, Modifiers, Omod, Sdwa};
pub use opcode::{Flags, Format, Implicit, Kinds, Opcode, OpcodeInfo, OperandInfo, OperandType, Unit};
pub use register::Reg;
pub use target::{Setting, Target, TargetError};
pub use text::{
    Anchor, Parsed, Printed, Scope, Substitute, Value, evaluate, parse, parse_in, split_name, split_operands,
};
pub use wait::Waits;
