//! The intrinsics that swell knows, and what passes need to know of each.

mod constrained;
mod signature;
mod table;

pub use self::constrained::Constrained;
pub use self::table::Intrinsic;
use crate::MemoryEffects;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u16 {
        const SPECULATABLE = 1;
        const CONVERGENT = 1 << 1;
        /// The result may differ between lanes whatever the operands are.
        const DIVERGENT = 1 << 2;
        /// The result is the same in all lanes whatever the operands are.
        const UNIFORM = 1 << 3;
        /// The first two operands may be swapped.
        const COMMUTATIVE = 1 << 4;
        /// On vectors it works on each element apart.
        const ELEMENTWISE = 1 << 5;
        const MAY_NOT_RETURN = 1 << 6;
        /// The top bit of the last operand makes it volatile.
        const VOLATILE_FLAG = 1 << 7;
        /// It tells the optimizer something and generates no code.
        const MARKER = 1 << 8;
        /// It is another operation, done in the floating-point environment that holds where it stands.
        const CONSTRAINED = 1 << 9;
    }
}

struct Row {
    intrinsic: Intrinsic,
    name: &'static str,
    signature: &'static str,
    traits: Traits,
    memory: MemoryEffects,
}

impl Intrinsic {
    pub const COUNT: usize = table::ROWS.len();

    #[inline]
    fn row(self) -> &'static Row {
        &table::ROWS[self as usize]
    }

    pub fn all() -> impl Iterator<Item = Intrinsic> {
        table::ROWS.iter().map(|row| row.intrinsic)
    }

    /// Without `llvm.` and type suffixes.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The result's type and then the parameters', separated by spaces.
    ///
    /// `I`, `F`, `P` and `A` each bring in an overloaded type, which adds a suffix to the name: integers,
    /// floats, pointers, or anything, with their vectors. `V` is any vector.
    /// `=0` is the first overloaded type again, `e0` its
    /// element, and `b0` an `i1` of its shape. `{a,b}` is a struct and `md` metadata. Other types are
    /// spelled as in suffixes. `#` marks a parameter that must be a constant.
    pub fn signature(self) -> &'static str {
        self.row().signature
    }

    /// Whether this loads through its one operand, and transposes across the lanes.
    pub fn transposes(self) -> bool {
        use Intrinsic::*;
        matches!(self, DsReadTr4 | DsReadTr6 | DsReadTr8 | DsReadTr16 | GlobalLoadTrB64 | GlobalLoadTrB128)
    }

    /// Whether this loads straight to LDS. Its operands are the source, the wave's place in LDS and the
    /// bytes per lane; then a buffer's index and offsets; then an offset for both sides, and the flags.
    pub fn loads_to_lds(self) -> bool {
        self.is(Traits::VOLATILE_FLAG) && self.name().ends_with(".lds")
    }

    /// Which of a buffer access's `operands` is its resource. The offsets and flags come after it.
    pub fn buffer_resource(self, operands: usize) -> Option<usize> {
        let name = self.name().strip_prefix("amdgcn.").filter(|_| self.is(Traits::VOLATILE_FLAG))?;
        if self.loads_to_lds() {
            return name.contains("buffer.").then_some(0);
        }
        operands.checked_sub(
            4 + usize::from(name.starts_with("struct.")) + usize::from(name.contains(".tbuffer.")),
        )
    }

    /// Which of a buffer access's `operands` is its scalar offset. A format or a further offset may follow it.
    pub fn buffer_scalar_offset(self, operands: usize) -> usize {
        operands - 2 - usize::from(self.name().contains(".tbuffer.") || self.loads_to_lds())
    }

    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        self.row().traits.contains(traits)
    }

    #[inline]
    pub fn memory(self) -> MemoryEffects {
        self.row().memory
    }
}
