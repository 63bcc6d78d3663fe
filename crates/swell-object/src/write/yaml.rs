//! The metadata note as the YAML that `.amdgpu_metadata` holds.

use serde_json::Value;

use crate::Metadata;

pub(super) fn to_yaml(metadata: &Metadata) -> String {
    let mut out = String::from("---");
    write_value(&mut out, &serde_json::to_value(metadata).expect("metadata has only string keys"), 0, false);
    out + "\n..."
}

/// `in_list` says that the value follows a dash, so a map starts on the same line.
fn write_value(out: &mut String, value: &Value, indent: usize, in_list: bool) {
    match value {
        Value::Object(map) => {
            for (index, (key, value)) in map.iter().enumerate() {
                *out += &if in_list && index == 0 {
                    format!(" {key}:")
                } else {
                    format!("\n{:indent$}{key}:", "")
                };
                write_value(out, value, indent + 2, false);
            }
        }
        Value::Array(items) if items.iter().any(|item| !item.is_number()) => {
            for item in items {
                *out += &format!("\n{:indent$}-", "");
                write_value(out, item, indent + 2, true);
            }
        }
        Value::String(text) if is_plain(text) => *out += &format!(" {text}"),
        // JSON's strings and lists are YAML too. Without the tag, LLVM reads even a quoted "1" as a number.
        Value::String(_) => *out += &format!(" !str {value}"),
        _ => *out += &format!(" {value}"),
    }
}

/// Whether text needs no quotes and cannot be taken for a number or a boolean.
fn is_plain(text: &str) -> bool {
    const WORDS: [&str; 12] =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan"];
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|char| char.is_ascii_alphanumeric() || "_.-".contains(char))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}
