//! Snapshots of the text that people and models read, so that a review shows every change to it.
//!
//! After a deliberate change, run these tests with `INSTA_UPDATE=always`, and read the diff of
//! `expected/`.

mod errors;
mod help;
mod prompts;
mod tools;

use crate::support::*;

/// Values that differ between runs, and what stands in for each. In a shape, `9` is any digit and
/// `f` is any hexadecimal digit.
const VARYING_SHAPES: [(&str, &str); 4] = [
    ("ffffffff-ffff-ffff-ffff-ffffffffffff", "[id]"),
    ("9999-99-99T99:99:99.999Z", "[time]"),
    ("9999-99-99T99:99:99Z", "[time]"),
    ("9999-99-99", "[date]"),
];

/// Compares `content` with `expected/<name>.snap`.
#[track_caller]
fn assert_snapshot(name: &str, content: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("expected");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, content));
}

/// Replaces the paths, addresses, ids and times of this test.
fn redact(belay: &Belay, content: &str) -> String {
    let scratch = belay.scratch.path("").display().to_string();
    let content = content
        .replace(scratch.trim_end_matches('/'), "[scratch]")
        .replace(&belay.port.address(), "[address]");

    let mut redacted = String::new();
    let mut rest = content.as_str();
    while let Some(next) = rest.chars().next() {
        if let Some((shape, placeholder)) = VARYING_SHAPES
            .iter()
            .find(|(shape, _)| starts_with_shape(rest, shape))
        {
            redacted.push_str(placeholder);
            rest = &rest[shape.len()..];
        } else {
            redacted.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    redacted
}

fn starts_with_shape(content: &str, shape: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| match wanted {
        b'9' => byte.is_ascii_digit(),
        b'f' => byte.is_ascii_hexdigit(),
        literal => byte == literal,
    };
    content.len() >= shape.len() && content.bytes().zip(shape.bytes()).all(fits)
}

/// One titled part of a snapshot.
fn section(title: &str, body: &str) -> String {
    format!("===== {title} =====\n{}\n\n", body.trim_end())
}
