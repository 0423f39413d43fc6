//! Masks a run's token and secrets in text. The worker masks the run's output, and the server masks
//! its API calls.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use memchr::memmem::Finder;

use crate::worker::Credentials;

const MASKED: &str = "[masked]";
/// Masking a shorter value would garble ordinary output.
pub const MIN_SECRET_BYTES: usize = 4;
/// The minimum for one line of a multi-line secret. A shorter line may be just a bracket or a
/// common word.
const MIN_SECRET_LINE_BYTES: usize = 12;

pub struct SecretMask {
    /// One finder for each form in which a secret can appear in output.
    finders: Vec<Finder<'static>>,
}

impl SecretMask {
    pub fn new(credentials: &Credentials) -> Self {
        let mut forms = BTreeSet::new();
        for secret in credentials.secrets.values().chain([&credentials.token]) {
            // Output is reported line by line, so each line of a multi-line secret is masked
            // separately.
            let lines = secret
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= MIN_SECRET_LINE_BYTES);
            // The secret may be a full header value, and a program may print it without the scheme.
            let without_scheme = ["Bearer ", "Basic "]
                .iter()
                .find_map(|scheme| secret.trim().strip_prefix(scheme));
            for text in lines
                .chain([secret.trim()])
                .chain(without_scheme)
                .filter(|text| text.len() >= MIN_SECRET_BYTES)
            {
                let json = escape_json(text);
                forms.extend([
                    text.to_owned(),
                    escape_json(&json),
                    escape_non_ascii(&json),
                    json.replace('/', "\\/"),
                    json,
                ]);
            }
        }
        let finders = forms
            .iter()
            .map(|form| Finder::new(form).into_owned())
            .collect();
        Self { finders }
    }

    pub fn apply(&self, text: &mut String) {
        let ranges = self.find_secrets(text);
        replace_ranges(text, ranges);
    }

    /// Masks text that is still being written, which may end with the start of a secret.
    pub fn apply_to_unfinished(&self, text: &mut String) {
        let mut ranges = self.find_secrets(text);
        let longest_prefix = self
            .finders
            .iter()
            .filter_map(|finder| trailing_prefix_length(text, finder.needle()))
            .max();
        if let Some(length) = longest_prefix {
            ranges.push(text.len() - length..text.len());
        }
        replace_ranges(text, ranges);
    }

    /// Whether `new` contains a secret that `old` does not.
    pub fn is_added(&self, new: &[u8], old: &[u8]) -> bool {
        self.finders
            .iter()
            .any(|finder| finder.find(new).is_some() && finder.find(old).is_none())
    }

    pub fn is_empty(&self) -> bool {
        self.finders.is_empty()
    }

    fn find_secrets(&self, text: &str) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        for finder in &self.finders {
            let mut search_from = 0;
            while let Some(offset) = finder.find(&text.as_bytes()[search_from..]) {
                let start = search_from + offset;
                ranges.push(start..start + finder.needle().len());
                // Occurrences can overlap, so advance by one byte only.
                search_from = start + 1;
            }
        }
        ranges
    }
}

/// The length of the longest incomplete prefix of `secret` that `text` ends with.
fn trailing_prefix_length(text: &str, secret: &[u8]) -> Option<usize> {
    (MIN_SECRET_BYTES..secret.len()).rfind(|length| text.as_bytes().ends_with(&secret[..*length]))
}

/// Replaces each range with [`MASKED`]. Overlapping ranges are merged.
fn replace_ranges(text: &mut String, mut ranges: Vec<Range<usize>>) {
    if ranges.is_empty() {
        return;
    }
    ranges.sort_unstable_by_key(|range| range.start);
    let mut masked = String::with_capacity(text.len());
    let mut position = 0;
    for range in ranges {
        if range.start >= position {
            masked.push_str(&text[position..range.start]);
            masked.push_str(MASKED);
        }
        position = position.max(range.end);
    }
    masked.push_str(&text[position..]);
    *text = masked;
}

/// Escapes `text` as a JSON string, without the surrounding quotes.
fn escape_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Escapes non-ASCII characters as `\uXXXX`, as Python's JSON encoder does.
fn escape_non_ascii(json: &str) -> String {
    let mut escaped = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
            _ => write!(escaped, "\\u{unit:04x}").expect("writing to a String cannot fail"),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(secrets: &[&str]) -> SecretMask {
        let secrets = secrets
            .iter()
            .map(|secret| (secret.to_string(), secret.to_string()))
            .collect();
        SecretMask::new(&Credentials {
            token: "belay_run_abc".into(),
            secrets,
        })
    }

    #[test]
    fn a_secret_is_masked_in_every_encoding() {
        let cases: &[(&[&str], &str, &str)] = &[
            (&[], "token=belay_run_abc!", "token=[masked]!"),
            (
                &["pa\"ss/é"],
                r#"pa"ss/é pa\"ss/é pa\\\"ss/é"#,
                "[masked] [masked] [masked]",
            ),
            (
                &["pa\"ss/é"],
                r#"pa\"ss/\u00e9 pa\"ss\/é"#,
                "[masked] [masked]",
            ),
            (
                &["{\n  first-line-of-key\n}\n"],
                "+ first-line-of-key {",
                "+ [masked] {",
            ),
            (&["abcdef", "defghi"], "<abcdefghi>", "<[masked]>"),
            (&["Bearer abcdef"], "bad token abcdef", "bad token [masked]"),
            (&["abab"], "ababab", "[masked]"),
            (&["1", ""], "1 of 10", "1 of 10"),
        ];
        for (secrets, text, expected) in cases {
            let mut text = text.to_string();
            mask(secrets).apply(&mut text);
            assert_eq!(text, *expected);
        }
    }

    #[test]
    fn a_partly_written_secret_is_masked() {
        let mut text = "it is hunter2-and-m".to_owned();
        mask(&["hunter2-and-more"]).apply_to_unfinished(&mut text);
        assert_eq!(text, "it is [masked]");
    }
}
