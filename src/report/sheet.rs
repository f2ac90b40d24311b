//! Tables with their titles and notes, and how a terminal shows them.

use std::fmt::{self, Display, Formatter};

use comfy_table::{CellAlignment, presets};
use serde::Serialize;

#[derive(Default, Serialize)]
pub(super) struct Table {
    pub title: &'static str,
    pub note: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    /// The rows that were left out.
    pub more: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", content = "title", rename_all = "lowercase")]
pub(super) enum Column {
    Text(&'static str),
    /// Names and flags.
    Code(&'static str),
    Figure(&'static str),
}

impl Table {
    pub fn new<const N: usize>(
        title: &'static str,
        columns: [Column; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(|row| row.map(|cell| plain(&cell)).into()).collect();
        Self { title, columns: columns.into(), rows, ..Self::default() }
    }

    pub fn noting(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    pub fn top(mut self, rows: usize) -> Self {
        self.more = self.rows.len().saturating_sub(rows);
        self.rows.truncate(rows);
        self
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut table = comfy_table::Table::new();
        let titles =
            self.columns.iter().map(|(Column::Text(title) | Column::Code(title) | Column::Figure(title))| title);
        table.load_style(presets::NOTHING).set_header(titles).add_rows(&self.rows);
        for (column, _) in
            table.column_iter_mut().zip(&self.columns).filter(|(_, kind)| matches!(kind, Column::Figure(_)))
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
        writeln!(f, "\n{}\n{}", self.title, table.trim_fmt())?;
        if self.more > 0 {
            writeln!(f, " and {} more", count(self.more as u64))?;
        }
        if self.note.is_empty() { Ok(()) } else { writeln!(f, " {}", self.note) }
    }
}

/// Text from a log, which must neither steer a terminal nor reorder the text around it.
pub(super) fn plain(text: &str) -> String {
    const MAX_LETTERS: usize = 200;
    let shown = |letter: char| {
        if crate::text::steers(letter) { letter.escape_default().to_string() } else { letter.to_string() }
    };
    let cut = text.chars().nth(MAX_LETTERS).map(|_| "…".to_owned());
    text.chars().take(MAX_LETTERS).map(shown).chain(cut).collect()
}

/// `1,234,567`.
pub(super) fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub(super) fn amount(cost: f64) -> String {
    format!("{}{}", if cost.round() < 0.0 { "-" } else { "" }, count(cost.abs().round() as u64))
}

pub(super) fn share(percent: f64) -> String {
    format!("{percent:.1}%")
}

pub(super) fn duration(milliseconds: f64) -> String {
    if milliseconds < 1000.0 { format!("{milliseconds:.0} ms") } else { format!("{:.1} s", milliseconds / 1000.0) }
}

/// `1 request`, `2 requests`.
pub(super) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}
