//! Checks triples and data layouts. swell knows one layout, so it only has to recognize others.

use swell_ir::{Type, pointer_bits, space};

/// The empty triple passes.
pub(crate) fn check_triple(triple: &str) -> Result<(), String> {
    let mut parts = triple.split('-');
    match (parts.next().unwrap_or_default(), parts.nth(1).unwrap_or_default()) {
        (arch, "amdhsa" | "unknown" | "") if matches!(arch, "" | "amdgcn") || arch.starts_with("amdgpu") => {
            Ok(())
        }
        _ => Err(format!("the target triple is `{triple}`, but swell compiles only for `amdgcn-amd-amdhsa`")),
    }
}

/// One entry of a data layout, such as `p3:32:32`.
struct Entry<'a> {
    text: &'a str,
    letter: char,
    /// The number right after the letter, or 0, and then those after each colon.
    numbers: Vec<u32>,
}

fn entries(layout: &str) -> Result<Vec<Entry<'_>>, String> {
    let entry = |text| {
        let start = str::find(text, |c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len());
        let letter = text.chars().next().filter(|&letter| "eEpivfaFmnsSAPG".contains(letter))?;
        let fields = text[start..].split(':').filter(|_| letter != 'm');
        let numbers = fields
            .enumerate()
            .map(|(index, field)| if index == 0 && field.is_empty() { Some(0) } else { field.parse().ok() });
        Some(Entry { text, letter, numbers: numbers.collect::<Option<_>>()? })
    };
    let texts = layout.split('-').filter(|_| !layout.is_empty());
    texts
        .map(|text| entry(text).ok_or_else(|| format!("`{text}` is not a valid part of a data layout")))
        .collect()
}

/// Where an `alloca` is if it does not say. Fails if the layout is garbled.
pub(crate) fn alloca_space(layout: &str) -> Result<u32, String> {
    Ok(entries(layout)?.iter().find(|entry| entry.letter == 'A').map_or(0, |entry| entry.numbers[0]))
}

/// What the layout says must agree with amdgcn's; what it leaves out is taken from there.
pub(crate) fn check_amdgcn(layout: &str) -> Result<(), String> {
    let aligned = |ty: Type, bits: u32| ty.align().bytes() * 8 == u64::from(bits);
    let agrees = |entry: &Entry<'_>| match (entry.letter, &entry.numbers[..]) {
        ('E', _) => false,
        // Versions of LLVM differ on the address spaces that nothing uses, and selection refuses those.
        ('p', &[number, bits, ..]) => number > space::BUFFER_STRIDED || bits == pointer_bits(number),
        ('i' | 'f' | 'v', &[bits @ 1..=Type::LIMIT, align, ..]) => {
            aligned(if entry.letter == 'i' { Type::int(bits) } else { Type::vector(Type::I1, bits) }, align)
        }
        _ => true,
    };
    match entries(layout)?.iter().find(|entry| !agrees(entry)) {
        Some(entry) => Err(format!("the data layout is not amdgcn's: it has `{}`", entry.text)),
        None => Ok(()),
    }
}
