//! Rows of text, for a terminal or for Markdown.

use std::fmt::Display;

/// The items, separated by commas.
pub(crate) fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Columns two spaces apart. A line never ends in a space.
pub(crate) fn plain<const N: usize>(rows: &[[String; N]]) -> String {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().replace(char::is_control, " ") + "\n"
    };
    rows.iter().map(line).collect()
}

/// The first row is the header.
pub(crate) fn markdown<const N: usize>(rows: &[[String; N]]) -> String {
    let line = |row: &[String; N]| {
        let cells = row.iter().map(|cell| cell.replace('|', "\\|").replace('<', "\\<"));
        format!("| {} |\n", cells.collect::<Vec<_>>().join(" | ").replace(char::is_control, " "))
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.insert(1, format!("|{}\n", " --- |".repeat(N)));
    lines.concat()
}

/// Breaks `text` between words. A word that is over `width` gets a line to itself.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                line.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
