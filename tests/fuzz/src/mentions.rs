//! Fuzzes the parser of mentions, channel names and keys. The input is a message body.

#[path = "../../../server/src/db/conversations/mentions.rs"]
mod parser;

use fastrand::Rng;

use self::parser::{MENTION_SIGNS, Token, is_name_character, scan};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    assert_tokens_appear_in_text(&text);
    assert_code_block_hides_tokens(&text);
}

fn assert_tokens_appear_in_text(text: &str) {
    for token in scan(text) {
        let (signs, names): (&[char], _) = match token {
            Token::Mention(names) => (&MENTION_SIGNS, names),
            Token::Channel(names) => (&['#', '＃', '﹟'], names),
            Token::Key(key) => (&[], vec![key]),
        };
        assert!(!names.is_empty());
        for name in names {
            assert!(
                !name.is_empty() && name.chars().all(is_name_character),
                "{name:?} is not a valid name"
            );
            let follows = |sign: &char| text.contains(&format!("{sign}{name}"));
            assert!(text.contains(name), "{name} is not in the text");
            assert!(
                signs.is_empty() || signs.iter().any(follows),
                "{name} follows no sign"
            );
        }
    }
}

fn assert_code_block_hides_tokens(text: &str) {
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

pub fn mutate(input: &mut Vec<u8>, rng: &mut Rng) {
    const WORDS: &[&str] = &[
        "@", "＠", "#", "＃", "Ｔ１", "T1", "I", "a", "看", "é", " ", ".", "\n", "\r", "\t", "`",
        "&", ";", "!", "*", "_", "<", ">", "[", "]", "(", ")", "/", "-", "\\",
    ];
    crate::mutate::bytes(input, WORDS, rng);
}
