//! Splits text into words. The index, queries and snippets all use it, so they cannot disagree.
//!
//! Case, Latin accents and character width are ignored. In a script with no spaces between words,
//! each character is a word, and a query for several characters is a phrase.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// The rest of a longer word is not compared.
const MAX_WORD_BYTES: usize = 80;

pub struct Word {
    pub normalized: String,
    /// The word's byte range in the original text.
    pub span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum CharClass {
    Letter,
    /// A word by itself.
    Standalone,
    /// Part of the character before it.
    Mark,
    /// Like `Mark`, but ignored in comparisons.
    Accent,
    Separator,
}

fn classify(character: char) -> CharClass {
    match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' => CharClass::Letter,
        '\0'..='\x7f' => CharClass::Separator,
        '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => {
            CharClass::Accent
        }
        // The vowel and the end of a Hangul syllable.
        '\u{1160}'..='\u{11ff}' => CharClass::Mark,
        _ if is_combining_mark(character) => CharClass::Mark,
        // Emoji.
        '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}' => CharClass::Standalone,
        _ if !character.is_alphanumeric() => CharClass::Separator,
        // Thai and Lao, Burmese, Hangul, Khmer, and then kana and Han.
        '\u{e00}'..='\u{eff}'
        | '\u{1000}'..='\u{109f}'
        | '\u{1100}'..='\u{115f}'
        | '\u{1780}'..='\u{17ff}' => CharClass::Standalone,
        '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
            CharClass::Standalone
        }
        _ => CharClass::Letter,
    }
}

pub fn split(text: &str) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    // The class of the current word's first character, or `Separator` between words.
    let mut current = CharClass::Separator;
    for (start, original) in text.char_indices() {
        decompose_compatible(original, |character| {
            let class = classify(character);
            if matches!(class, CharClass::Standalone | CharClass::Separator)
                || (class == CharClass::Letter && current != CharClass::Letter)
            {
                current = class;
                if class != CharClass::Separator {
                    words.push(Word {
                        normalized: String::new(),
                        span: start..start,
                    });
                }
            }
            if current != CharClass::Separator
                && let Some(word) = words.last_mut()
            {
                word.span.end = start + original.len_utf8();
                if class != CharClass::Accent && word.normalized.len() < MAX_WORD_BYTES {
                    word.normalized
                        .extend(character.to_lowercase().map(fold_final_sigma));
                }
            }
        });
    }
    words
}

fn fold_final_sigma(character: char) -> char {
    if character == 'ς' { 'σ' } else { character }
}

/// Whether a normalized word could be the beginning of a longer one.
pub fn can_be_prefix(normalized: &str) -> bool {
    normalized.chars().count() > 1
        && normalized.starts_with(|first| classify(first) == CharClass::Letter)
}
