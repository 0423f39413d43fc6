//! Text layout: tables for lists, and labeled fields for a single item.

use std::fmt::{Display, Write as _};

use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};

use super::sanitize;

/// An item that can be listed in a table.
pub trait TableRow {
    const HEADER: &[&str];
    /// Printed instead of an empty table.
    const EMPTY_MESSAGE: &str;

    fn cells(&self) -> Vec<String>;
}

/// Formats a table with one line for each row. On a terminal, long cells wrap to fit its width.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(header);
    for row in rows {
        let cells: Vec<_> = row.iter().map(|cell| single_line(cell)).collect();
        table.add_row(cells);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    // The first column never wraps, because people copy it into their next command.
    table.set_constraints([ColumnConstraint::ContentWidth]);
    table.trim_fmt()
}

/// Formats one item: a heading, then one-line fields, then multi-line sections. Empty fields and
/// sections are omitted.
pub fn details(
    heading: impl Display,
    fields: &[(&str, String)],
    sections: &[(&str, &str)],
) -> String {
    let mut text = single_line(&heading.to_string());
    let width = fields
        .iter()
        .map(|(label, _)| label.len())
        .max()
        .unwrap_or(0);
    for (label, value) in fields {
        if !value.is_empty() {
            _ = write!(text, "\n  {label:width$}  {}", single_line(value));
        }
    }
    for (label, body) in sections {
        if !body.is_empty() {
            _ = write!(text, "\n\n{label}:\n{}", indent(body));
        }
    }
    text
}

/// Sanitizes the text and replaces each run of whitespace with one space.
pub fn single_line(text: &str) -> String {
    join(sanitize(text).split_whitespace(), " ")
}

pub fn indent(text: &str) -> String {
    join(text.lines().map(|line| format!("  {line}")), "\n")
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}

/// Formats the value, or returns an empty string if there is none.
pub fn or_empty(value: &Option<impl Display>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}
