//! Reads the YAML of `.amdgpu_metadata`.

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

use crate::Metadata;

const MAX_DEPTH: usize = 16;

pub(super) fn parse(text: &str) -> Result<Metadata, String> {
    // The members read so far of each open collection; a map's are its keys and values in turn.
    let mut open: Vec<Vec<Value>> = vec![Vec::new()];
    for event in Parser::new_from_str(text) {
        let value = match event.map_err(|error| format!("bad metadata: {error}"))?.0 {
            Event::Scalar(text, ScalarStyle::Plain, _, None) => {
                let typed =
                    serde_json::from_str(&text).ok().filter(|it: &Value| it.is_boolean() || it.is_u64());
                typed.unwrap_or_else(|| text.into())
            }
            Event::Scalar(text, ..) => text.into(),
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() < MAX_DEPTH => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) | Event::Alias(_) => {
                return Err("the metadata is too intricate".into());
            }
            Event::SequenceEnd => open.pop().unwrap_or_default().into(),
            Event::MappingEnd => {
                let mut members = open.pop().unwrap_or_default().into_iter();
                Value::Object(
                    std::iter::from_fn(|| Some((members.next()?.as_str()?.into(), members.next()?)))
                        .collect(),
                )
            }
            _ => continue,
        };
        if let Some(members) = open.last_mut() {
            members.push(value);
        }
    }
    let document = open.into_iter().flatten().next().unwrap_or_default();
    serde_json::from_value(document).map_err(|error| format!("bad metadata: {error}"))
}
