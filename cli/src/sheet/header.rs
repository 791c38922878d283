//! Finds the header row, the delimiter, and the columns.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::Column;
use super::records::{DELIMITERS, END_MARK, Record, records};
use crate::terminal::tell;

const ROWS_ABOVE_HEADER_MAX: usize = 100;

pub struct Header<'a> {
    pub record: Record<'a>,
    pub delimiter: char,
    /// The position of the first of `columns`.
    pub key: usize,
    /// The number of cells up to the last heading.
    pub width: usize,
    /// How many of `columns` it names.
    known: usize,
    columns: &'a [Column],
}

impl<'a> Header<'a> {
    /// Of the rows and delimiters that give the required columns, the one that gives the most others.
    pub fn find(file: &Path, text: &'a str, columns: &'a [Column]) -> Result<Self> {
        let with = |delimiter| {
            let top = records(text, delimiter).take(ROWS_ABOVE_HEADER_MAX);
            top.filter_map(move |record| Self::of(record, delimiter, columns))
        };
        let mut candidates: Vec<_> = DELIMITERS.into_iter().flat_map(with).collect();
        // Punctuation in a heading is ignored, so ",user_id" also fits as one cell: take the most cells.
        candidates.sort_by_key(|it| {
            let (row, cells) = (it.record.number, it.record.cells.len());
            (it.is_label(), Reverse(it.known), row, Reverse(cells))
        });
        let mut candidates = candidates.into_iter();
        let best = candidates
            .next()
            .ok_or_else(|| missing(file, text, columns))?;
        // If that is a header too, taking the better one would drop the rows between.
        let row = best.record.number;
        if let Some(above) = candidates.find(|it| it.record.number < row && !it.is_label()) {
            bail!(
                "rows {} and {row} of {file:?} both look like the header. \
                 Delete the one that is a title, or give each table a file of its own",
                above.record.number
            );
        }
        Ok(best)
    }

    fn of(record: Record<'a>, delimiter: char, columns: &'a [Column]) -> Option<Self> {
        let known = known(&record, columns)?;
        let key = position(&record, &columns[0])?;
        let width = record.filled().last()?.0 + 1;
        Some(Self {
            record,
            delimiter,
            key,
            width,
            known,
            columns,
        })
    }

    /// As in a report's `User:,admin`.
    fn is_label(&self) -> bool {
        let has_colon = |cell: &str| cell.ends_with([':', '：']);
        let [key, next] = [self.key, self.key + 1].map(|at| self.record.cell(at));
        has_colon(key) && !next.is_empty() && !has_colon(next) && self.column_named(next).is_none()
    }

    /// Whether a row further down is the header of another table.
    pub fn is_rivalled_by(&self, row: &Record) -> bool {
        let key = row.cell(self.key);
        let is_heading =
            || self.column_named(key).is_some() || self.record.filled().any(|(_, it)| it == key);
        known(row, self.columns)
            .is_some_and(|known| known > self.known || known == self.known && is_heading())
    }

    fn column_named(&self, heading: &str) -> Option<&'static str> {
        let column = self.columns.iter().find(|it| is_named(heading, it))?;
        Some(column.names[0])
    }

    /// For each column found: its first name, its heading in the file, and its position.
    pub fn locate(&self) -> Result<Vec<(&'static str, String, usize)>> {
        let mut found = Vec::<(_, String, _)>::new();
        for (at, heading) in self.record.filled() {
            match self.column_named(heading) {
                Some(name) if found.iter().any(|found| found.0 == name) => bail!(
                    "row {}, column {}: the header has a second {name} column, {heading:?}",
                    self.record.number,
                    at + 1
                ),
                Some(name) => found.push((name, heading.to_owned(), at)),
                None => {}
            }
        }
        Ok(found)
    }

    /// The number of cells before the first heading, where pandas and R put row numbers.
    pub fn margin(&self) -> usize {
        self.record.filled().next().map_or(0, |(at, _)| at)
    }

    /// A misspelled "limit" must not vanish without a word.
    pub fn note_unread(&self, rows: &[Record]) {
        let unheaded = (0..self.margin())
            .filter(|at| rows.iter().any(|row| !row.cell(*at).is_empty()))
            .map(|at| format!("{} (no heading)", at + 1));
        let unknown = self
            .record
            .filled()
            .filter(|(_, heading)| self.column_named(heading).is_none())
            .map(|(_, heading)| format!("{heading:?}"));
        let unread: Vec<_> = unheaded.chain(unknown).collect();
        if !unread.is_empty() {
            tell(&format!(
                "seckill: note: not reading the columns {}",
                unread.join(", ")
            ));
        }
    }
}

fn is_named(cell: &str, column: &Column) -> bool {
    fn plain(text: &str) -> impl Iterator<Item = char> {
        let letters = text.chars().filter(|c| c.is_alphanumeric());
        letters.map(|c| c.to_ascii_lowercase())
    }
    column.names.iter().any(|name| plain(name).eq(plain(cell)))
}

fn position(record: &Record, column: &Column) -> Option<usize> {
    record.cells.iter().position(|cell| is_named(cell, column))
}

/// How many of `columns` a row names, if it names the required ones.
fn known(record: &Record, columns: &[Column]) -> Option<usize> {
    let has = |column: &&Column| position(record, column).is_some();
    let mut required = columns.iter().filter(|column| column.required);
    required
        .all(|column| has(&column))
        .then(|| columns.iter().filter(has).count())
}

fn missing(file: &Path, text: &str, columns: &[Column]) -> anyhow::Error {
    let required: Vec<_> = columns
        .iter()
        .filter(|column| column.required)
        .map(|column| column.names[0])
        .collect();
    let first = text
        .lines()
        .find(|line| !line.trim().is_empty() && *line != END_MARK)
        .unwrap_or_default();
    let first: String = first.chars().take(80).collect();
    anyhow!(
        "{file:?} has no header row that names {}. Its first row is {first:?}",
        required.join(" and ")
    )
}
