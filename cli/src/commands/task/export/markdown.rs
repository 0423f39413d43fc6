//! Puts people's and agents' text into a Markdown document, so that it cannot imitate or break the
//! document's own structure.

use crate::output::{join, sanitize, single_line};

/// Text on one line, with no markup.
pub fn inline(text: &str) -> String {
    let mut escaped = String::new();
    for character in single_line(text).chars() {
        if "\\`*_[]<>&|~".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Markdown in a block quote, which ends any code block that the text leaves open. Outside code,
/// HTML tags become text, because one that is left open would reach beyond the quote.
pub fn quote(markdown: &str) -> String {
    let markdown = sanitize(markdown.trim());
    let mut tags = Vec::new();
    for (event, range) in pulldown_cmark::Parser::new(&markdown).into_offset_iter() {
        if matches!(
            event,
            pulldown_cmark::Event::Html(_) | pulldown_cmark::Event::InlineHtml(_)
        ) {
            tags.push(range);
        }
    }
    let mut escaped = markdown.clone();
    for range in tags.into_iter().rev() {
        let text = markdown[range.clone()].replace('<', "&lt;");
        escaped.replace_range(range, &text);
    }
    let lines = escaped.lines().map(|line| match line {
        "" => ">".to_owned(),
        line => format!("> {line}"),
    });
    join(lines, "\n")
}

/// A code block, whose fence is longer than any in the text.
pub fn code_block(language: &str, text: &str) -> String {
    let text = sanitize(text);
    let longest_run = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}",
        text.trim_end_matches('\n')
    )
}
