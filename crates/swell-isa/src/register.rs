//! Physical registers.

use std::fmt;

/// One 32-bit register, numbered as gfx11 numbers a source operand; AGPRs follow the VGPRs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

impl Reg {
    /// Where gfx9 keeps `flat_scratch`, and later generations two more SGPRs.
    pub const FLAT_SCRATCH: Reg = Reg(102);
    pub const VCC: Reg = Reg(106);
    pub const VCC_HI: Reg = Reg(107);
    /// Reads as zero and ignores writes, at any width.
    pub const NULL: Reg = Reg(124);
    pub const M0: Reg = Reg(125);
    pub const EXEC: Reg = Reg(126);
    pub const EXEC_HI: Reg = Reg(127);
    /// The apertures are 64-bit sources with one number each.
    pub const SHARED_BASE: Reg = Reg(235);
    pub const SHARED_LIMIT: Reg = Reg(236);
    pub const PRIVATE_BASE: Reg = Reg(237);
    pub const PRIVATE_LIMIT: Reg = Reg(238);
    pub const VCCZ: Reg = Reg(251);
    pub const EXECZ: Reg = Reg(252);
    pub const SCC: Reg = Reg(253);
    /// One more than the highest number.
    pub const COUNT: usize = 768;

    pub const fn sgpr(index: u16) -> Reg {
        Reg(index)
    }

    pub const fn ttmp(index: u16) -> Reg {
        Reg(108 + index)
    }

    pub const fn vgpr(index: u16) -> Reg {
        Reg(256 + index)
    }

    pub const fn agpr(index: u16) -> Reg {
        Reg(512 + index)
    }

    /// Whether this is one of the numbered SGPRs.
    pub const fn is_sgpr(self) -> bool {
        self.0 < Self::VCC.0
    }

    /// Whether this is an SGPR or a special register.
    pub const fn is_scalar(self) -> bool {
        self.0 < 256
    }

    pub const fn is_vgpr(self) -> bool {
        self.0 >> 8 == 1
    }

    pub const fn is_agpr(self) -> bool {
        self.0 >> 8 == 2
    }

    /// The register's place in its own file.
    pub const fn index(self) -> u16 {
        self.0 & 255
    }

    /// The register `dwords` further on.
    pub const fn offset(self, dwords: u16) -> Reg {
        Reg(self.0 + dwords)
    }

    /// Writes the tuple of `dwords` registers that starts here.
    pub fn write_tuple(self, dwords: u8, f: &mut dyn fmt::Write) -> fmt::Result {
        let special = SPECIAL.iter().find(|&&(_, reg, width)| reg == self && (width == 0 || width == dwords));
        if let Some((name, ..)) = special {
            return f.write_str(name);
        }
        let (prefix, first) = match self.0 {
            108..124 => ("ttmp", self.0 - 108),
            256..512 => ("v", self.index()),
            512.. => ("a", self.index()),
            _ => ("s", self.0),
        };
        match dwords {
            1 => write!(f, "{prefix}{first}"),
            _ => write!(f, "{prefix}[{first}:{}]", first + u16::from(dwords) - 1),
        }
    }
}

/// The named registers with their widths, which is 0 for those that fit any operand.
pub(crate) const SPECIAL: [(&str, Reg, u8); 15] = [
    ("vcc", Reg::VCC, 2),
    ("vcc_lo", Reg::VCC, 1),
    ("vcc_hi", Reg::VCC_HI, 1),
    ("null", Reg::NULL, 0),
    ("m0", Reg::M0, 1),
    ("exec", Reg::EXEC, 2),
    ("exec_lo", Reg::EXEC, 1),
    ("exec_hi", Reg::EXEC_HI, 1),
    ("src_shared_base", Reg::SHARED_BASE, 0),
    ("src_shared_limit", Reg::SHARED_LIMIT, 0),
    ("src_private_base", Reg::PRIVATE_BASE, 0),
    ("src_private_limit", Reg::PRIVATE_LIMIT, 0),
    ("src_vccz", Reg::VCCZ, 0),
    ("src_execz", Reg::EXECZ, 0),
    ("src_scc", Reg::SCC, 0),
];

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_tuple(1, f)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_tuple(1, f)
    }
}
