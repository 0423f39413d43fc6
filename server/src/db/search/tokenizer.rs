//! What a word is. The index, the query and the snippet all split text here, so they cannot disagree.
//!
//! Case, Latin accents and the width of a character do not count. In a script that puts no spaces between its
//! words, each character is a word, and a query for several is a phrase.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// The rest of a longer word is not compared.
const WORD_BYTES: usize = 80;

pub struct Word {
    pub folded: String,
    /// Where it stands in the text.
    pub span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    /// A word by itself.
    Alone,
    /// Part of the character before it.
    Mark,
    /// As a mark, but not compared.
    Accent,
    Gap,
}

fn class(character: char) -> Class {
    match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' => Class::Letter,
        '\0'..='\x7f' => Class::Gap,
        '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => Class::Accent,
        // The vowel and the end of a Hangul syllable.
        '\u{1160}'..='\u{11ff}' => Class::Mark,
        _ if is_combining_mark(character) => Class::Mark,
        // Emoji.
        '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}' => Class::Alone,
        _ if !character.is_alphanumeric() => Class::Gap,
        // Thai and Lao, Burmese, Hangul, Khmer, and then kana and Han.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1100}'..='\u{115f}' | '\u{1780}'..='\u{17ff}' => {
            Class::Alone
        }
        '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => Class::Alone,
        _ => Class::Letter,
    }
}

pub fn split(text: &str) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    // The class of the character that began the word which is still open.
    let mut open = Class::Gap;
    for (start, written) in text.char_indices() {
        decompose_compatible(written, |character| {
            let class = class(character);
            if matches!(class, Class::Alone | Class::Gap) || (class == Class::Letter && open != Class::Letter) {
                open = class;
                words.extend((class != Class::Gap).then(|| Word { folded: String::new(), span: start..start }));
            }
            if let Some(word) = words.last_mut().filter(|_| open != Class::Gap) {
                word.span.end = start + written.len_utf8();
                if class != Class::Accent && word.folded.len() < WORD_BYTES {
                    word.folded.extend(character.to_lowercase().map(|it| if it == 'ς' { 'σ' } else { it }));
                }
            }
        });
    }
    words
}

/// Whether a folded word could be the beginning of a longer one.
pub fn can_grow(folded: &str) -> bool {
    folded.chars().count() > 1 && folded.starts_with(|first| class(first) == Class::Letter)
}
