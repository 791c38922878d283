//! Which heading is which column.

use anyhow::{Result, ensure};

use super::Source;
use super::records::Record;

/// What may follow a column's word with no break, as in `starts` or `enddate`.
const ENDINGS: [&str; 9] = ["", "s", "ing", "at", "time", "date", "id", "no", "number"];

/// Each list has spaces between its entries.
pub struct Column {
    /// The first is the one in the manual. A heading may differ in case, spaces and punctuation.
    names: &'static str,
    /// Other systems' names, which count where a file lacks ours for a required column.
    guesses: &'static str,
    /// If the file lacks the column, a heading with one of these in it may be meant for it.
    words: &'static str,
    pub(super) required: bool,
    pub(super) is_secret: bool,
}

impl Column {
    pub const fn required(names: &'static str, guesses: &'static str) -> Self {
        Self {
            names,
            guesses,
            words: "",
            required: true,
            is_secret: false,
        }
    }

    pub const fn optional(names: &'static str, words: &'static str) -> Self {
        Self {
            names,
            guesses: "",
            words,
            required: false,
            is_secret: false,
        }
    }

    /// No message quotes a cell of a file that has it, since a slip could have put a secret there.
    pub const fn secret(names: &'static str, words: &'static str) -> Self {
        Self {
            is_secret: true,
            ..Self::optional(names, words)
        }
    }

    pub(super) fn name(&self) -> &'static str {
        self.names
            .split_once(' ')
            .map_or(self.names, |(first, _)| first)
    }

    /// The heading that `--column` gives it, if the mapping is about this column.
    fn heading_in<'a>(&self, mapping: &'a str) -> Option<&'a str> {
        let (name, heading) = mapping.split_once('=')?;
        Some(heading.trim()).filter(|it| !it.is_empty() && is_among(name, self.names))
    }

    /// By whole words, since `Vendor` has nothing to do with `end`.
    pub(super) fn may_be_meant_by(&self, heading: &str) -> bool {
        let (mut spaced, mut last) = (String::new(), ' ');
        for letter in heading.chars() {
            if letter.is_uppercase() && last.is_lowercase() {
                spaced.push(' ');
            }
            spaced.extend(letter.to_lowercase());
            last = letter;
        }
        self.words.split_whitespace().any(|word| {
            let parts = spaced.split(|letter: char| !letter.is_ascii_alphabetic());
            let mut endings = parts.filter_map(|part| part.strip_prefix(word));
            endings.any(|ending| ENDINGS.contains(&ending))
                || !word.is_ascii() && spaced.contains(word)
        })
    }
}

/// The columns of a subcommand, with what `--column` and `--ignore` say.
#[derive(Clone)]
pub struct Vocabulary {
    /// Each with the heading that `--column` gives it.
    pub columns: Vec<(&'static Column, Option<String>)>,
    pub ignored: Vec<String>,
    pub guessing: bool,
}

impl Vocabulary {
    /// One for each layout that has all the columns that `--column` names.
    pub fn of_each(layouts: &[&'static [Column]], source: &Source) -> Result<Vec<Self>> {
        let has_all = |columns: &&&[Column]| {
            let has = |mapping: &String| columns.iter().any(|it| it.heading_in(mapping).is_some());
            source.columns.iter().all(has)
        };
        let fitting = layouts.iter().filter(has_all);
        let all: Vec<_> = fitting
            .map(|it| Self::new(it, source))
            .collect::<Result<_>>()?;
        let names =
            |columns: &&[Column]| Vec::from_iter(columns.iter().map(Column::name)).join(", ");
        ensure!(
            !all.is_empty(),
            "--column takes NAME=HEADING, where NAME is one of {}; got {}",
            Vec::from_iter(layouts.iter().map(names)).join(", or one of "),
            Vec::from_iter(source.columns.iter().map(|it| format!("{it:?}"))).join(", ")
        );
        Ok(all)
    }

    fn new(columns: &'static [Column], source: &Source) -> Result<Self> {
        let mapped = |column: &'static Column| {
            let mut headings = source.columns.iter().filter_map(|it| column.heading_in(it));
            let heading = headings.next();
            ensure!(
                headings.next().is_none(),
                "--column names {} twice",
                column.name()
            );
            Ok((column, heading.map(str::to_owned)))
        };
        let ignored = source.ignored.iter().map(|heading| heading.trim().into());
        Ok(Self {
            columns: columns.iter().map(mapped).collect::<Result<_>>()?,
            ignored: ignored.collect(),
            guessing: false,
        })
    }

    /// Each column that a row names and its position, in the order of the columns.
    pub fn named_in<'a>(&'a self, row: &'a Record) -> impl Iterator<Item = (&'static str, usize)> {
        let is_spoken_for = |at: &usize| {
            let given = self.columns.iter().filter_map(|(_, given)| given.as_ref());
            given
                .chain(&self.ignored)
                .any(|it| under(it, row).contains(at))
        };
        self.columns.iter().flat_map(move |(column, given)| {
            let is_it = |(at, cell): &(usize, &str)| {
                let is_guessed = self.guessing && is_among(cell, column.guesses);
                (is_guessed || is_among(cell, column.names)) && !is_spoken_for(at)
            };
            let places = match given {
                Some(heading) => Some(under_each(heading, row))
                    .filter(|each| !each.iter().any(Vec::is_empty))
                    .map_or(Vec::new(), |mut each| each.swap_remove(0)),
                None => row.filled().filter(is_it).map(|(at, _)| at).collect(),
            };
            places.into_iter().map(|at| (column.name(), at))
        })
    }

    /// Whether a row names the first column, which few do.
    pub fn has_key(&self, row: &Record) -> bool {
        let key = Self {
            columns: self.columns[..1].to_vec(),
            ignored: Vec::new(),
            ..*self
        };
        key.named_in(row).next().is_some()
    }

    /// The columns that a header must have, and that `found` lacks.
    pub fn lacking(
        &self,
        found: &[(&str, usize)],
    ) -> impl Iterator<Item = &(&'static Column, Option<String>)> {
        self.columns.iter().filter(|(column, given)| {
            (column.required || given.is_some())
                && !found.iter().any(|(name, _)| *name == column.name())
        })
    }
}

/// Where a row has a heading that was given on the command line: exactly so, or else nearly.
pub fn under(heading: &str, row: &Record) -> Vec<usize> {
    let is_exact = row.filled().any(|(_, cell)| cell == heading);
    let fits = |cell: &str| match is_exact {
        true => cell == heading,
        false => plain(cell).next().is_some() && plain(cell).eq(plain(heading)),
    };
    row.filled()
        .filter(|(_, cell)| fits(cell))
        .map(|(at, _)| at)
        .collect()
}

/// Where a row has a heading, or else each of those that are joined in `Size+Colour`.
pub fn under_each(headings: &str, row: &Record) -> Vec<Vec<usize>> {
    let each = Vec::from_iter(headings.split('+').map(|it| under(it.trim(), row)));
    match row.filled().any(|(_, cell)| cell == headings) || each.iter().any(Vec::is_empty) {
        true => vec![under(headings, row)],
        false => each,
    }
}

fn is_among(cell: &str, names: &str) -> bool {
    names
        .split_whitespace()
        .any(|name| plain(name).eq(plain(cell)))
}

fn plain(text: &str) -> impl Iterator<Item = char> {
    let letters = text.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase)
}
