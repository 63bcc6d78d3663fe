//! Holds what the code left in its buffers against what the input may leave there.
//!
//! Bytes that the interpreter does not know are skipped. Where others differ, it runs variants that make the
//! other choices which the IR allows. A float is right if it is about as near to them as they are to each
//! other. Any other value is right if they do not agree on it.

use swell_emu::{Arg, Array, Element, Expectation, Launch, Observation};

use crate::Difference;

/// How many variants must leave a difference unexplained, where rounding is open and where it is not.
const INEXACT_VARIANTS: u32 = 24;
const EXACT_VARIANTS: u32 = 8;
/// How far beyond the variants a float may lie, in multiples of their spread.
const MARGIN: f64 = 4.0;

pub(crate) enum Comparison {
    /// With how many of the written bytes were compared, and how many there are.
    Same(usize, usize),
    Different(Box<Difference>),
    /// Nothing can be said, for this reason.
    Open(String),
}

/// An element that is not as the reference has it.
struct Suspect {
    buffer: usize,
    bytes: std::ops::Range<usize>,
    element: Element,
    /// Of a float, the least and greatest values seen.
    range: [f64; 2],
}

/// `variant` observes the launch again. `code` is what the code left behind, or its fault.
pub(crate) fn compare(
    launch: &Launch,
    reference: &Observation,
    code: Result<&[Option<Vec<u8>>], &str>,
    variant: &mut dyn FnMut(u32) -> Result<Observation, String>,
) -> Comparison {
    let mut suspects = code.map_or(Vec::new(), |code| suspects(reference, code));
    let mut masks = known_bytes(reference);
    let written = reference.written.iter().map(Vec::len).sum();
    let mut compared = reference.written.iter().flatten().filter(|it| is_known(it.1)).count();
    for number in 1..=if reference.is_inexact { INEXACT_VARIANTS } else { EXACT_VARIANTS } {
        if code.is_ok() && suspects.is_empty() {
            break;
        }
        let other = match variant(number) {
            Ok(other) => other,
            Err(error) => return Comparison::Open(error),
        };
        narrow_masks(&mut masks, reference, &other);
        let Ok(code) = code else {
            // An index that depends on rounding may be out of bounds in the code alone.
            let places = |it: &Observation| Vec::from_iter(it.written.iter().flatten().map(|byte| byte.0));
            if places(&other) != places(reference) {
                return Comparison::Open("where it stores depends on rounding".into());
            }
            continue;
        };
        suspects.retain_mut(|suspect| {
            let is_explained = suspect.is_explained_by(reference, &other, code);
            if is_explained && suspect.element.encode(0.0).is_none() {
                compared = compared.saturating_sub(suspect.bytes.len());
            }
            !is_explained
        });
    }
    let description = match code {
        Ok(_) if suspects.is_empty() => return Comparison::Same(compared, written),
        Ok(code) => describe(launch, reference, code, &suspects, &mut masks),
        Err(fault) => format!("the input runs to its end, but in the code {fault}"),
    };
    Comparison::Different(Box::new(Difference { launch: expecting(launch, reference, masks), description }))
}

fn is_known(element: Element) -> bool {
    !matches!(element, Element::Unknown | Element::Pointer)
}

fn bytes_of(buffers: &[Option<Vec<u8>>], index: usize) -> &[u8] {
    buffers[index].as_deref().unwrap_or_default()
}

/// The written elements of a buffer. What is left of one that was overwritten in part counts as bytes.
fn elements(written: &[(usize, Element)]) -> impl Iterator<Item = (std::ops::Range<usize>, Element)> {
    let runs = written.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1);
    runs.flat_map(|run| run.chunks(run[0].1.bytes())).map(|bytes| {
        let ((start, element), size) = (bytes[0], bytes.len());
        (start..start + size, if size == element.bytes() { element } else { Element::Bits(size as u8) })
    })
}

fn suspects(reference: &Observation, code: &[Option<Vec<u8>>]) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for (buffer, written) in reference.written.iter().enumerate() {
        let (expected, got) = (bytes_of(&reference.buffers, buffer), bytes_of(code, buffer));
        let mut add = |bytes: std::ops::Range<usize>, element: Element| {
            let (expected, got) = (&expected[bytes.clone()], &got[bytes.clone()]);
            let [wanted, found] = [expected, got].map(|bytes| element.number(bytes).unwrap_or(0.0));
            if expected != got && is_known(element) && !(wanted.is_nan() && found.is_nan()) {
                suspects.push(Suspect { buffer, bytes, element, range: [wanted; 2] });
            }
        };
        let mut end = 0;
        for (bytes, element) in elements(written).chain([(got.len()..got.len(), Element::Unknown)]) {
            if expected[end..bytes.start] != got[end..bytes.start] {
                (end..bytes.start).for_each(|byte| add(byte..byte + 1, Element::Bits(1)));
            }
            end = bytes.end;
            add(bytes, element);
        }
    }
    suspects
}

impl Suspect {
    fn is_explained_by(
        &mut self,
        reference: &Observation,
        other: &Observation,
        code: &[Option<Vec<u8>>],
    ) -> bool {
        let [expected, varied, got] = [&reference.buffers[..], &other.buffers, code]
            .map(|it| &bytes_of(it, self.buffer)[self.bytes.clone()]);
        let written = &other.written[self.buffer];
        let mut tags = written[written.partition_point(|it| it.0 < self.bytes.start)..]
            .iter()
            .take_while(|it| it.0 < self.bytes.end);
        if varied == got || tags.any(|it| !is_known(it.1)) {
            return true;
        }
        let Some((value, got)) = self.element.number(varied).zip(self.element.number(got)) else {
            return varied != expected;
        };
        if varied == expected {
            return false;
        }
        if !value.is_finite() || !self.range[0].is_finite() {
            return true;
        }
        let [least, most] = [self.range[0].min(value), self.range[1].max(value)];
        self.range = [least, most];
        (least - MARGIN * (most - least)..=most + MARGIN * (most - least)).contains(&got)
    }
}

/// For each byte of each buffer, 1 if its value is known.
fn known_bytes(reference: &Observation) -> Vec<Vec<u8>> {
    let sizes = (0..reference.buffers.len()).map(|buffer| bytes_of(&reference.buffers, buffer).len());
    let mut masks = Vec::from_iter(sizes.map(|size| vec![1; size]));
    narrow_masks(&mut masks, reference, reference);
    masks
}

/// Clears the elements that `other` does not know, or on which it differs. Any NaN may be another.
fn narrow_masks(masks: &mut [Vec<u8>], reference: &Observation, other: &Observation) {
    for (buffer, mask) in masks.iter_mut().enumerate() {
        let (expected, varied) = (bytes_of(&reference.buffers, buffer), bytes_of(&other.buffers, buffer));
        for (bytes, element) in elements(&reference.written[buffer]).chain(elements(&other.written[buffer])) {
            let value = &expected[bytes.clone()];
            if !is_known(element)
                || *value != varied[bytes.clone()]
                || element.number(value).is_some_and(f64::is_nan)
            {
                mask[bytes].fill(0);
            }
        }
    }
}

/// Also has the masks cover each wrong element, in its highest wrong byte.
fn describe(
    launch: &Launch,
    reference: &Observation,
    code: &[Option<Vec<u8>>],
    suspects: &[Suspect],
    masks: &mut [Vec<u8>],
) -> String {
    let plural = if suspects.len() == 1 { "element differs" } else { "elements differ" };
    let mut text = format!("{} {plural} from what the input gives", suspects.len());
    for (index, Suspect { buffer, bytes, element, .. }) in suspects.iter().enumerate() {
        let (expected, got) = (bytes_of(&reference.buffers, *buffer), bytes_of(code, *buffer));
        if let Some(byte) = bytes.clone().rfind(|&byte| expected[byte] != got[byte]) {
            masks[*buffer][byte] = 1;
        }
        let show = |value: &[u8]| {
            let digits = String::from_iter(value.iter().rev().map(|byte| format!("{byte:02x}")));
            element.number(value).map_or(format!("0x{digits}"), |number| format!("{number:e} (0x{digits})"))
        };
        if index < 3 {
            let [got, expected] = [got, expected].map(|it| show(&it[bytes.clone()]));
            text += &format!(
                "\n  at byte {} of {}: {got}, expected {expected}",
                bytes.start,
                launch.buffer_name(*buffer)
            );
        }
    }
    text
}

fn expecting(launch: &Launch, reference: &Observation, masks: Vec<Vec<u8>>) -> Launch {
    let mut launch = launch.clone();
    let args = launch.args.iter_mut().chain(launch.memory.iter_mut().map(|(_, arg)| arg));
    for ((arg, bytes), mask) in args.zip(&reference.buffers).zip(masks) {
        if let (Arg::Buffer { expected, .. }, Some(bytes)) = (arg, bytes) {
            let mask = mask.contains(&0).then(|| Box::new(Array::of_bytes(mask)));
            *expected =
                Some(Expectation { array: Array::of_bytes(bytes.clone()), rtol: 0.0, atol: 0.0, mask });
        }
    }
    launch
}
