//! The types of random kernels.

use std::fmt;

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Int(u32),
    /// Its name and width.
    Float(&'static str, u32),
}

/// A scalar, or with more than one lane a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u32,
}

pub const I1: Type = Type::int(1);
pub const I32: Type = Type::int(32);
pub const FLOATS: [Scalar; 4] = [
    Scalar::Float("float", 32),
    Scalar::Float("half", 16),
    Scalar::Float("double", 64),
    Scalar::Float("bfloat", 16),
];

impl Type {
    pub const fn int(bits: u32) -> Type {
        Type { scalar: Scalar::Int(bits), lanes: 1 }
    }

    pub fn element_bits(self) -> u32 {
        let (Scalar::Int(bits) | Scalar::Float(_, bits)) = self.scalar;
        bits
    }

    pub fn bits(self) -> u32 {
        self.element_bits() * self.lanes
    }

    pub fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float(..))
    }

    /// Whether all bits of the type's bytes in memory are its own.
    pub fn fills_bytes(self) -> bool {
        self.element_bits().is_multiple_of(8) && (self.lanes == 1 || self.element_bits().is_power_of_two())
    }

    pub fn with_lanes(self, lanes: u32) -> Type {
        Type { lanes, ..self }
    }

    pub fn element(self) -> Type {
        self.with_lanes(1)
    }

    pub fn with_bits(self, bits: u32) -> Type {
        Type { scalar: Scalar::Int(bits), ..self }
    }

    pub fn as_int(self) -> Type {
        self.with_bits(self.element_bits())
    }

    /// As in an intrinsic's name.
    pub fn suffix(self) -> String {
        let lanes = if self.lanes > 1 { format!("v{}", self.lanes) } else { String::new() };
        match self.scalar {
            Scalar::Float("bfloat", _) => format!("{lanes}bf16"),
            Scalar::Float(_, bits) => format!("{lanes}f{bits}"),
            Scalar::Int(bits) => format!("{lanes}i{bits}"),
        }
    }

    /// An integer constant, or a splat of one.
    pub fn splat(self, value: i128) -> String {
        let unused = 128 - self.element_bits();
        let element = match value << unused >> unused {
            _ if self.is_float() => format!("{value}.0"),
            value if unused == 127 => (value != 0).to_string(),
            value => value.to_string(),
        };
        if self.lanes == 1 { element } else { format!("splat ({} {element})", self.element()) }
    }

    /// Favours the values at which instructions change their behaviour or their encoding.
    pub fn constant(self, random: &mut Rng) -> String {
        if self.lanes > 1 {
            let same = random.bool().then(|| random.u64(..));
            let element =
                |_| self.element().constant(&mut Rng::with_seed(same.unwrap_or_else(|| random.u64(..))));
            let elements: Vec<String> =
                (0..self.lanes).map(element).map(|value| format!("{} {value}", self.element())).collect();
            return format!("<{}>", elements.join(", "));
        }
        if self.is_float() {
            let special = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -4.0, 256.0, f64::INFINITY];
            let value = if random.bool() {
                special[random.usize(..special.len())]
            } else {
                f64::from(random.i8(..)) / f64::from(1 << random.u32(..8))
            };
            return format!("0x{:016X}", value.to_bits());
        }
        let power = 1i128 << random.u32(..self.element_bits());
        let top = 1i128 << (self.element_bits() - 1);
        let choices = [
            random.i128(0..3),
            random.i128(-17..66),
            power,
            power.wrapping_sub(1),
            power.wrapping_neg(),
            top,
            top.wrapping_sub(1),
            random.i128(..),
        ];
        self.splat(choices[random.usize(..choices.len())])
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, self.element()),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Float(name, _) => f.write_str(name),
        }
    }
}
