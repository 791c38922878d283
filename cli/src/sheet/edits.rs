//! What `--only`, `--skip` and `--map` do to the rows, and how columns are joined.

use anyhow::{Context, Result, ensure};

use super::Source;
use super::header::Header;
use super::records::Record;
use super::values::{apart_from_flaw, flawed, id, wrapped};

/// The values, under one heading or several joined, that a flag is about.
struct Pattern {
    /// As it was given.
    flag: String,
    places: Vec<usize>,
    value: String,
}

pub struct Edits {
    only: Vec<Pattern>,
    skip: Vec<Pattern>,
    /// Each with what it gives.
    maps: Vec<(Pattern, String)>,
}

impl Pattern {
    fn new(flag: String, halves: Option<(&str, &str)>, header: &Header) -> Result<Self> {
        let (heading, value) = halves.with_context(|| {
            format!(
                "{flag}: write --only HEADING=VALUE, --skip HEADING=VALUE or --map HEADING:OLD=NEW"
            )
        })?;
        // A heading's punctuation does not count, so != would be read as its opposite.
        let is_doubled = value.starts_with('=') && !value.starts_with("=\"");
        ensure!(
            !heading.trim_end().ends_with(['!', '<', '>', '~']) && !is_doubled,
            "{flag}: only a plain = compares. --only keeps the rows that have a value, and --skip leaves them out"
        );
        ensure!(
            value.matches('*').count() <= 1,
            "{flag}: a value may have only one *"
        );
        Ok(Self {
            places: header.places(heading.trim()).context(flag.clone())?,
            value: value.trim().into(),
            flag,
        })
    }

    /// What the `*` stands for, which is never nothing, or else the whole cell.
    fn fit<'a>(&self, cell: &'a str) -> Option<&'a str> {
        let is_same = |one: &str, other: &str| one.to_lowercase() == other.to_lowercase();
        let Some((start, end)) = self.value.split_once('*') else {
            return is_same(cell, &self.value).then_some(cell);
        };
        let (head, rest) = cell.split_at_checked(start.len())?;
        let (middle, tail) = rest.split_at_checked(rest.len().checked_sub(end.len())?)?;
        (!middle.is_empty() && is_same(head, start) && is_same(tail, end)).then_some(middle)
    }

    fn fits(&self, row: &Record) -> bool {
        let cells = (self.places.iter()).map(|at| apart_from_flaw(row.cell(*at)).0);
        let cells = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));
        self.fit(&cells.join("-")).is_some()
    }
}

impl Edits {
    pub fn new(source: &Source, header: &Header) -> Result<Self> {
        let patterns = |name, all: &[String]| -> Result<Vec<_>> {
            let new =
                |it: &String| Pattern::new(format!("{name} '{it}'"), it.split_once('='), header);
            all.iter().map(new).collect()
        };
        let map = |given: &String| {
            let (from, to) = given.rsplit_once('=').unwrap_or_default();
            let from = Pattern::new(format!("--map '{given}'"), from.split_once(':'), header)?;
            ensure!(from.places.len() == 1, "{} takes one heading", from.flag);
            Ok((from, to.trim().into()))
        };
        Ok(Self {
            only: patterns("--only", &source.only)?,
            skip: patterns("--skip", &source.skip)?,
            maps: source.maps.iter().map(map).collect::<Result<_>>()?,
        })
    }

    /// The flags that can leave a row out. Those of `--only` count as one.
    pub fn filters(&self) -> impl Iterator<Item = &str> {
        let skips = self.skip.iter().map(|it| it.flag.as_str());
        skips.chain(self.only.first().map(|_| "--only"))
    }

    /// The flags of `--only` that no row fits. Beside one that does, a misspelled value would go unseen.
    pub fn unmet<'a, Rows: Iterator<Item = Record<'a>>>(
        &self,
        rows: impl Fn() -> Rows,
    ) -> impl Iterator<Item = &str> {
        let unmet = (self.only.iter()).filter(move |it| !rows().any(|row| it.fits(&row)));
        unmet.map(|it| it.flag.as_str())
    }

    /// The positions of the cells that decide whether a row is left out.
    pub fn deciding(&self) -> impl Iterator<Item = usize> {
        (self.skip.iter().chain(&self.only)).flat_map(|it| it.places.iter().copied())
    }

    /// Which of [`Self::filters`] leaves the row out.
    pub fn filter_of(&self, row: &Record) -> Option<usize> {
        let is_met = |one: &Pattern| {
            (self.only.iter()).any(|other| other.places == one.places && other.fits(row))
        };
        let skip = self.skip.iter().position(|it| it.fits(row));
        skip.or((!self.only.iter().all(is_met)).then_some(self.skip.len()))
    }

    fn mapped(&self, row: &Record, at: usize) -> Option<String> {
        let mut maps = self.maps.iter().filter(|(from, _)| from.places == [at]);
        maps.find_map(|(from, to)| match apart_from_flaw(row.cell(at)) {
            ("", Some(_)) => None,
            (cell, _) => Some(to.replacen('*', from.fit(cell)?, 1)),
        })
    }

    /// The columns that are read as something other than the file has, each with that text.
    pub fn apply(&self, header: &Header, row: &Record) -> Vec<(&'static str, String)> {
        let cell = |at: &usize| {
            self.mapped(row, *at)
                .unwrap_or_else(|| row.cell(*at).into())
        };
        let joined =
            (header.joined.iter()).map(|(name, places)| (*name, join(places.iter().map(cell))));
        let mapped =
            (header.found.iter()).filter_map(|(name, at)| Some((*name, self.mapped(row, *at)?)));
        joined.chain(mapped).collect()
    }
}

/// Each cell is checked by itself, since the whole would hide that a spreadsheet has damaged it.
fn join(cells: impl Iterator<Item = String>) -> String {
    let read = |cell: String| match apart_from_flaw(&cell) {
        (_, Some(flaw)) => Err(flaw.into()),
        _ => id(&cell),
    };
    match Result::<Vec<_>, _>::from_iter(cells.filter(|cell| !cell.is_empty()).map(read)) {
        Ok(parts) if parts.is_empty() => String::new(),
        Ok(parts) => match parts.join("-") {
            whole if id(&whole).as_ref() == Ok(&whole) => whole,
            whole => wrapped(&whole),
        },
        Err(problem) => flawed("", &problem),
    }
}
