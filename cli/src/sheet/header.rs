//! Finds the header row and the delimiter.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};

use super::columns::{Vocabulary, under, under_each};
use super::records::{END_MARK, Record, records};
use super::{Column, Source};

const ROWS_ABOVE_HEADER_MAX: usize = 100;
const HEADINGS_SHOWN_MAX: usize = 100;

pub struct Header {
    pub record: Record<'static>,
    pub delimiter: char,
    /// The name and position of each column that the file has.
    pub found: Vec<(&'static str, usize)>,
    /// The columns that are made of several, with all their positions.
    pub joined: Vec<(&'static str, Vec<usize>)>,
    vocabulary: Vocabulary,
}

impl Header {
    /// Of the rows and delimiters that give the required columns, the one that gives the most others.
    /// It is read in the first of the layouts that it fits.
    pub fn find(
        source: &Source,
        text: &str,
        delimiters: &[char],
        layouts: &[&'static [Column]],
    ) -> Result<Self> {
        let fit = |rows: &[Self]| rows.first().map(|it| known(&it.found));
        let mut rows = Vec::new();
        'layouts: for mut vocabulary in Vocabulary::of_each(layouts, source)? {
            for guessing in [false, true] {
                vocabulary.guessing = guessing;
                let own = Self::candidates(text, delimiters, &vocabulary);
                if own.iter().any(Self::is_whole) {
                    rows = own;
                    break 'layouts;
                } else if fit(&own) > fit(&rows) {
                    rows = own;
                }
            }
        }
        let Some(best) = rows.iter().position(Self::is_whole) else {
            return Err(missing(source, rows.first(), layouts));
        };
        let mut best = rows.remove(best);
        // If that is a header too, taking the better one would drop the rows between.
        let row = best.record.number;
        let is_rival = |it: &&Self| it.record.number < row && it.is_whole() && !it.is_label();
        if let Some(above) = rows.iter().find(is_rival) {
            bail!(
                "rows {} and {row} of {:?} both look like the header. \
                 Delete the one that is a title, or give each table a file of its own",
                above.record.number,
                source.file
            );
        }
        for (column, given) in &best.vocabulary.columns {
            if let Some(given) = given
                .as_ref()
                .filter(|it| under_each(it, &best.record).len() > 1)
            {
                best.joined.push((column.name(), best.places(given)?));
            }
        }
        best.check()?;
        Ok(best)
    }

    /// The top rows under each delimiter, the likeliest first.
    fn candidates(text: &str, delimiters: &[char], vocabulary: &Vocabulary) -> Vec<Self> {
        let with = |delimiter| {
            let top = records(text, delimiter).take(ROWS_ABOVE_HEADER_MAX);
            top.map(move |record| Self {
                found: vocabulary.named_in(&record).collect(),
                record: Record {
                    number: record.number,
                    cells: record.cells,
                    written: "",
                },
                delimiter,
                joined: Vec::new(),
                vocabulary: vocabulary.clone(),
            })
        };
        let mut rows = Vec::from_iter(delimiters.iter().copied().flat_map(with));
        // Punctuation in a heading is ignored, so ",user_id" also fits as one cell: take the most cells.
        rows.sort_by_cached_key(|it| {
            let (row, cells) = (it.record.number, it.record.cells.len());
            let breadth = if it.is_whole() {
                0
            } else {
                it.record.filled().count()
            };
            (
                it.is_label(),
                Reverse((known(&it.found), breadth)),
                row,
                Reverse(cells),
            )
        });
        rows
    }

    fn is_whole(&self) -> bool {
        self.vocabulary.lacking(&self.found).next().is_none()
    }

    /// As in a report's `User:,admin`.
    fn is_label(&self) -> bool {
        let has_colon = |cell: &str| cell.ends_with([':', '：']);
        let [key, next] = [self.key(), self.key() + 1].map(|at| self.record.cell(at));
        let is_column = self.found.iter().any(|(_, at)| *at == self.key() + 1);
        has_colon(key) && !next.is_empty() && !has_colon(next) && !is_column
    }

    /// Refuses a header that could be read in two ways.
    fn check(&self) -> Result<()> {
        for ignored in &self.vocabulary.ignored {
            ensure!(
                !under(ignored, &self.record).is_empty(),
                "--ignore names {ignored:?}, but the headings are {}",
                self.shown()
            );
        }
        let (row, mut doubts) = (self.record.number, String::new());
        for pair in self.found.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let (name, at) = pair[1];
            let [first, second] = [pair[0].1, at].map(|at| self.record.cell(at));
            doubts += &format!(
                "\n  row {row}, column {}: the header has a second {name} column, {second:?}, after {first:?}. ",
                at + 1
            );
            doubts += &match first == second {
                true => "Give one another heading".into(),
                false => format!(
                    "Choose, as in --column {}",
                    quoted(&format!("{name}={first}"))
                ),
            };
        }
        for (column, _) in &self.vocabulary.columns {
            let name = column.name();
            let is_meant = |it: &&str| self.position(name).is_none() && column.may_be_meant_by(it);
            for heading in self.unread().filter(is_meant) {
                doubts += &format!(
                    "\n  row {row}: there is no {name} column, but there is {heading:?}. \
                     Read it with --column {}, or leave it out with --ignore {}",
                    quoted(&format!("{name}={heading}")),
                    quoted(heading)
                );
            }
        }
        ensure!(
            doubts.is_empty(),
            "the header is not clear, so nothing was changed:{doubts}"
        );
        Ok(())
    }

    /// Whether a row further down is the header of another table.
    pub fn is_rivalled_by(&self, row: &Record) -> bool {
        if !self.vocabulary.has_key(row) {
            return false;
        }
        let (found, key) = (
            Vec::from_iter(self.vocabulary.named_in(row)),
            row.cell(self.key()),
        );
        let is_heading = || {
            found.iter().any(|(_, at)| *at == self.key())
                || self.record.filled().any(|(_, it)| it == key)
        };
        let [ours, theirs] = [&self.found, &found].map(|found| known(found));
        self.vocabulary.lacking(&found).next().is_none()
            && (theirs > ours || theirs == ours && is_heading())
    }

    pub fn has_secrets(&self) -> bool {
        let mut columns = self.vocabulary.columns.iter();
        columns.any(|(column, _)| column.is_secret && self.position(column.name()).is_some())
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        Some(self.found.iter().find(|(name, _)| *name == column)?.1)
    }

    /// The position of a heading that a flag names, or of each that it joins.
    pub fn places(&self, headings: &str) -> Result<Vec<usize>> {
        let place = |places: Vec<usize>| match places[..] {
            [at] => Ok(at),
            _ => bail!(
                "{headings:?} must be one of the headings, which are {}",
                self.shown()
            ),
        };
        under_each(headings, &self.record)
            .into_iter()
            .map(place)
            .collect()
    }

    /// The positions of the cells that are read.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        let joined = self.joined.iter().flat_map(|(_, places)| places);
        self.found.iter().map(|(_, at)| at).chain(joined).copied()
    }

    /// The position of the column that says what a row is about.
    pub fn key(&self) -> usize {
        self.found.first().map_or(0, |(_, at)| *at)
    }

    /// The number of cells before the first heading, where pandas and R put row numbers.
    pub fn margin(&self) -> usize {
        self.record.filled().next().map_or(0, |(at, _)| at)
    }

    /// The number of cells up to the last heading.
    pub fn width(&self) -> usize {
        self.record.filled().last().map_or(0, |(at, _)| at + 1)
    }

    pub fn headings(&self) -> HashMap<&'static str, String> {
        let heading = |&(name, at): &(_, usize)| (name, self.record.cell(at).into());
        self.found.iter().map(heading).collect()
    }

    /// The headings that are neither read nor ignored by name.
    pub fn unread(&self) -> impl Iterator<Item = &str> {
        let ignored = self
            .vocabulary
            .ignored
            .iter()
            .flat_map(|it| under(it, &self.record));
        let used = Vec::from_iter(ignored.chain(self.used()));
        let unread = self
            .record
            .filled()
            .filter(move |(at, _)| !used.contains(at));
        unread.map(|(_, heading)| heading)
    }

    fn shown(&self) -> String {
        let headings = self.record.filled().take(HEADINGS_SHOWN_MAX);
        let short = |(_, it): (_, &str)| {
            format!(
                "{:?}",
                String::from_iter(it.trim_end_matches(END_MARK).chars().take(60))
            )
        };
        Vec::from_iter(headings.map(short)).join(", ")
    }
}

/// How many different columns.
fn known(found: &[(&str, usize)]) -> usize {
    found.chunk_by(|one, next| one.0 == next.0).count()
}

/// As one word for a shell.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn missing(source: &Source, likeliest: Option<&Header>, layouts: &[&[Column]]) -> anyhow::Error {
    let Some(header) = likeliest else {
        return anyhow!("{:?} is empty", source.file);
    };
    let (mut names, mut flags) = (Vec::new(), Vec::new());
    for (column, given) in header.vocabulary.lacking(&header.found) {
        names.push(
            given
                .as_ref()
                .map_or(column.name().into(), |it| format!("{it:?}")),
        );
        flags.push(format!("--column '{}=HEADING'", column.name()));
    }
    // In a file of secrets that has no header, the first row is a secret.
    let (secret, open): (Vec<_>, Vec<_>) = layouts
        .iter()
        .copied()
        .flatten()
        .partition(|it| it.is_secret);
    let is_heading = |(_, cell): (_, &str)| {
        !cell.contains(char::is_numeric) && open.iter().any(|it| it.may_be_meant_by(cell))
    };
    let is_header = !header.found.is_empty() || header.record.filled().any(is_heading);
    let headings = match !secret.is_empty() && !is_header {
        true => "no heading that is known here".into(),
        false => format!("the headings {}", header.shown()),
    };
    anyhow!(
        "{:?} has no header row that names {}. Row {} has {headings}. Say which to read with {}",
        source.file,
        names.join(" and "),
        header.record.number,
        flags.join(" ")
    )
}
