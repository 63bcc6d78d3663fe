//! The table of calls. A call is a function whose parameters after the runtime are those of its C
//! declaration, as far as it needs them; their types say where the x86-64 convention puts each.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::runtime::Runtime;

type Entry = Box<dyn Fn(&mut Runtime, [u64; 16]) -> Result<u64> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Calls(FxHashMap<&'static str, Entry>);

impl Calls {
    /// `names` are separated by spaces.
    pub fn add<P>(&mut self, names: &'static str, handler: impl Handler<P>) {
        for name in names.split_whitespace() {
            debug_assert!(include_str!("../library/calls.txt").lines().any(|it| it == name), "{name}");
            let entry = move |runtime: &mut Runtime, words| {
                handler.call(runtime, &mut Arguments { words, next_register: 0, next_on_stack: REGISTERS })
            };
            let earlier = self.0.insert(name, Box::new(entry));
            debug_assert!(earlier.is_none(), "{name}");
        }
    }

    /// All work is done at once, so the form for a default stream of each thread is the plain one.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.0.get(name.strip_suffix("_spt").unwrap_or(name))
    }
}

const REGISTERS: usize = 6;

pub(crate) struct Arguments {
    words: [u64; 16],
    next_register: usize,
    next_on_stack: usize,
}

impl Arguments {
    /// A value goes to the stack whole if it has more than two words, or too few registers are left.
    fn take<const WORDS: usize>(&mut self) -> [u64; WORDS] {
        let in_registers = WORDS <= 2 && self.next_register + WORDS <= REGISTERS;
        let next = if in_registers { &mut self.next_register } else { &mut self.next_on_stack };
        *next += WORDS;
        std::array::from_fn(|index| self.words[*next - WORDS + index])
    }
}

pub(crate) trait Parameter {
    fn take(arguments: &mut Arguments) -> Self;
}

/// A pointer, a handle or a size.
impl Parameter for u64 {
    fn take(arguments: &mut Arguments) -> u64 {
        arguments.take::<1>()[0]
    }
}

/// An integer or an enumerator.
impl Parameter for u32 {
    fn take(arguments: &mut Arguments) -> u32 {
        u64::take(arguments) as u32
    }
}

/// A `dim3`.
impl Parameter for [u32; 3] {
    fn take(arguments: &mut Arguments) -> [u32; 3] {
        let [low, high] = arguments.take();
        [low as u32, (low >> 32) as u32, high as u32]
    }
}

/// Three `unsigned int`s in a row.
pub(crate) struct Sizes(pub [u32; 3]);

impl Parameter for Sizes {
    fn take(arguments: &mut Arguments) -> Sizes {
        Sizes(std::array::from_fn(|_| u32::take(arguments)))
    }
}

/// A struct of pointers and sizes.
impl<const WORDS: usize> Parameter for [u64; WORDS] {
    fn take(arguments: &mut Arguments) -> [u64; WORDS] {
        arguments.take()
    }
}

/// What a call that succeeds leaves in the result register.
pub(crate) trait Returned {
    fn word(self) -> u64;
}

/// `hipSuccess`.
impl Returned for () {
    fn word(self) -> u64 {
        0
    }
}

impl Returned for u64 {
    fn word(self) -> u64 {
        self
    }
}

pub(crate) trait Handler<Parameters>: Copy + Send + Sync + 'static {
    fn call(self, runtime: &mut Runtime, arguments: &mut Arguments) -> Result<u64>;
}

macro_rules! handlers {
    () => { handlers!(@one); };
    ($first:ident $($rest:ident)*) => { handlers!(@one $first $($rest)*); handlers!($($rest)*); };
    (@one $($parameter:ident)*) => {
        impl<Function, R: Returned, $($parameter: Parameter),*> Handler<($($parameter,)*)> for Function
        where
            Function: Fn(&mut Runtime, $($parameter),*) -> Result<R> + Copy + Send + Sync + 'static,
        {
            fn call(self, runtime: &mut Runtime, _arguments: &mut Arguments) -> Result<u64> {
                self(runtime, $($parameter::take(_arguments)),*).map(R::word)
            }
        }
    };
}

handlers!(A B C D E F G H I);

#[test]
fn a_struct_that_misses_the_registers_leaves_them_to_later_arguments() {
    let words = std::array::from_fn(|index| index as u64);
    let mut arguments = Arguments { words, next_register: 5, next_on_stack: REGISTERS };
    assert_eq!(<[u32; 3]>::take(&mut arguments), [6, 0, 7]);
    assert_eq!([u64::take(&mut arguments), u64::take(&mut arguments)], [5, 8]);
}
