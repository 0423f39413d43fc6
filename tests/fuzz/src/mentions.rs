//! Mentions, channels and keys. The input is a message.

#[path = "../../../server/src/db/conversations/mentions.rs"]
mod parser;

use fastrand::Rng;

use self::parser::{Found, is_name_character, scan};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    whatever_is_found_stands_in_the_text(&text);
    a_fenced_block_hides_whatever_it_holds(&text);
}

fn whatever_is_found_stands_in_the_text(text: &str) {
    for found in scan(text) {
        let (mark, names) = match found {
            Found::Mention(names) => ("@", names),
            Found::Channel(names) => ("#", names),
            Found::Key(key) => ("", vec![key]),
        };
        assert!(!names.is_empty());
        for name in names {
            assert!(!name.is_empty() && name.chars().all(is_name_character), "{name:?} is no name");
            assert!(text.contains(&format!("{mark}{name}")), "{mark}{name} is not there");
        }
    }
}

fn a_fenced_block_hides_whatever_it_holds(text: &str) {
    let fence = "`".repeat(text.matches('`').count() + 3);
    assert_eq!(scan(&format!("{fence}\n{text}\n{fence}")), []);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let messages = [
        "@coder, see #general and T12 (or #I3).",
        "请@coder看一下T7的结果",
        "`@coder` and\n```\n@coder T1\n```\n\n    @coder",
        "> - **@a** [@b](https://example.com/@c \"T1\") <i>@d</i> &amp;@e\n\n[f]: me@f.example\n# T2",
    ];
    messages.map(Vec::from).into()
}

pub fn spoil(input: &mut Vec<u8>, rng: &mut Rng) {
    const WORDS: &[&str] = &[
        "@", "#", "T1", "I", "a", "看", "é", " ", ".", "\n", "\r", "\t", "`", "&", ";", "!", "*", "_", "<", ">", "[",
        "]", "(", ")", "/", "-", "\\",
    ];
    crate::spoil::bytes(input, WORDS, rng);
}
