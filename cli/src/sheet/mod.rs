//! Reads a table as people save it from a spreadsheet, for `load`, `import` and `access`.

mod columns;
mod edits;
mod faults;
mod header;
mod non_data;
mod records;
mod row;
mod shape;
mod values;
mod workbook;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub use columns::Column;
use columns::under;
use edits::Edits;
pub use faults::{Fault, Faults};
use header::Header;
use records::{DELIMITERS, END_MARK, Record, decode, records};
pub use row::Row;
use values::apart_from_flaw;
pub use values::{Known, guard_id, guard_text, id, secret, text, time, whole};
use workbook::Layout;

use crate::terminal::count;

#[derive(Default, PartialEq, clap::Args)]
pub struct Source {
    /// A CSV file or an .xlsx workbook, or - for standard input
    pub file: PathBuf,
    /// The sheet to read, if the workbook has several
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// A CSV file's encoding, such as gbk, unless it starts with a byte order mark [default: utf-8]
    #[arg(long)]
    pub encoding: Option<String>,
    /// Read the column NAME from under this heading. 'item=Style+Size' joins two, as in shirt-XL
    #[arg(long = "column", value_name = "NAME=HEADING")]
    pub columns: Vec<String>,
    /// Leave out the column under this heading
    #[arg(long = "ignore", value_name = "HEADING")]
    pub ignored: Vec<String>,
    /// Read only the rows that have this value, in any letter case. One * may stand for any text.
    /// Repeat it for more values of one heading, or for more headings that must all fit
    #[arg(long, value_name = "HEADING=VALUE")]
    pub only: Vec<String>,
    /// Leave out the rows that have this value. 'Stock=' is an empty cell, and 'Stock=-*' a negative one
    #[arg(long, value_name = "HEADING=VALUE")]
    pub skip: Vec<String>,
    /// Read one value as another. A * in NEW is what the * in OLD stood for
    #[arg(long = "map", value_name = "HEADING:OLD=NEW")]
    pub maps: Vec<String>,
    /// Take a row as it is, even if it is hidden, looks like sums, a footer or rows run together, or
    /// has a name that differs from another only in letter case
    #[arg(long)]
    pub as_written: bool,
}

impl Source {
    pub fn open(&self) -> Result<Box<dyn Read>> {
        Ok(match self.file.to_str() {
            Some("-") => Box::new(std::io::stdin()),
            _ => Box::new(File::open(&self.file).with_context(|| self.unreadable())?),
        })
    }

    fn unreadable(&self) -> String {
        format!("cannot read {:?}", self.file)
    }
}

/// How a file holds orders.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A table, with a row for each item of each order
    Csv,
    /// JSON Lines: an object for each order
    Jsonl,
}

pub struct Sheet {
    file: PathBuf,
    text: String,
    header: Header,
    edits: Edits,
    layout: Layout,
    /// Whether a column shows that this mark is decimal, once a cell has raised the question.
    decimals: RefCell<HashMap<(&'static str, char), bool>>,
    pub as_written: bool,
}

impl Sheet {
    pub fn read(source: &Source, layouts: &[&'static [Column]]) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = source.open()?.read_to_end(&mut bytes);
        read.with_context(|| source.unreadable())?;
        Self::of(bytes, source, layouts)
    }

    /// Reads it in the first layout that it fits. The first column of each says what a row is about.
    pub fn of(bytes: Vec<u8>, source: &Source, layouts: &[&'static [Column]]) -> Result<Self> {
        let ((mut text, layout), delimiters) = match workbook::read(&bytes, source)? {
            Some(sheet) => (sheet, &[','][..]),
            None => ((decode(bytes, source)?, Layout::default()), &DELIMITERS[..]),
        };
        text.reserve_exact(1 + END_MARK.len());
        text.extend(["\n", END_MARK]);
        let header = Header::find(source, &text, delimiters, layouts)?;
        let sheet = Self {
            file: source.file.clone(),
            edits: Edits::new(source, &header)?,
            decimals: RefCell::default(),
            header,
            layout,
            as_written: source.as_written,
            text,
        };
        ensure!(
            sheet.records().next().is_some() || sheet.top_fault().is_some(),
            "{:?} has a header but no rows",
            sheet.file
        );
        Ok(sheet)
    }

    pub fn has(&self, column: &str) -> bool {
        self.header.position(column).is_some()
    }

    /// Reads these further columns, if the file has them all.
    pub fn also(&mut self, columns: &[&'static str]) -> bool {
        let place = |&name: &&'static str| {
            let at = *under(name, &self.header.record).first()?;
            let heading = self.header.record.cell(at);
            self.header
                .unread()
                .any(|it| it == heading)
                .then_some((name, at))
        };
        let places: Option<Vec<_>> = columns.iter().map(place).collect();
        places
            .map(|places| self.header.found.extend(places))
            .is_some()
    }

    fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let header = &self.header;
        records(&self.text, header.delimiter)
            .filter(|row| row.number > header.record.number)
            // The same header again is where two files were joined.
            .filter(|row| !row.filled().eq(header.record.filled()))
    }

    /// The rows that are neither empty nor left out, with no look at their shape.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let kept = self
            .records()
            .filter(|it| self.edits.filter_of(it).is_none());
        kept.map(|record| Row::new(self, record))
    }

    /// Gives `read` each row of a sound shape, and collects what is wrong with any.
    pub fn each_row(&self, mut read: impl FnMut(&Row) -> Result<(), Fault>) -> Faults {
        let header = &self.header;
        let mut faults = Faults::of(&self.file);
        (faults.headings, faults.hides_cells) = (header.headings(), header.has_secrets());
        if let Some(fault) = self.top_fault() {
            faults.add(header.record.number, fault);
        }
        let (mut unheaded, mut padded, mut is_any_kept) = (None, None, false);
        let mut skipped = Vec::from_iter(self.edits.filters().map(|flag| (flag, 0)));
        for record in self.records() {
            let filter = self.edits.filter_of(&record);
            if let Some(fault) = self.misshapen(&record, filter.is_none()) {
                faults.add(record.number, fault);
            } else if let Some(filter) = filter {
                skipped[filter].1 += 1;
            } else {
                let first = record.filled().next().map(|(at, _)| at);
                unheaded = unheaded.or(first.filter(|at| *at < header.margin()));
                let row = Row::new(self, record);
                padded = padded.or(row.is_padded().then_some(row.number()));
                is_any_kept = true;
                if let Err(fault) = read(&row) {
                    faults.blame(row.number(), fault);
                }
            }
        }
        self.blame_merged_cells(&mut faults);
        if !is_any_kept && faults.is_empty() {
            let problem = "the header: --only and --skip leave none of its rows";
            faults.add(header.record.number, problem.into());
        }
        for (flag, rows) in skipped {
            (faults.notes).push(format!("skipping {} by {flag}", count(rows, "row")));
        }
        let unmet = self.edits.unmet(|| self.records());
        (faults.notes).extend(unmet.map(|flag| format!("no row fits {flag}")));
        // A misspelled "limit" must not vanish without a word.
        let unheaded = unheaded.map(|at| format!("{} (no heading)", at + 1));
        let unread = header.unread().map(|heading| format!("{heading:?}"));
        let unread = Vec::from_iter(unheaded.into_iter().chain(unread)).join(", ");
        if !unread.is_empty() {
            faults
                .notes
                .push(format!("not reading the columns {unread}"));
        }
        // To the module, "bob " and "bob" are two users.
        let padded =
            padded.map(|row| format!("dropping the spaces around cells, first in row {row}"));
        faults.notes.extend(padded);
        faults
    }

    /// A row that is left out must still have its cells in place, or the wrong one has decided that.
    fn misshapen(&self, row: &Record, is_kept: bool) -> Option<String> {
        let header = &self.header;
        let is_judged = || is_kept || header.is_rivalled_by(row);
        let is_hidden = is_kept && self.layout.hidden_rows.contains(&row.number);
        let flaw = |at| {
            Some(format!(
                "column {}: {}",
                at + 1,
                apart_from_flaw(row.cell(at)).1?
            ))
        };
        let is_blank = |at: &usize| apart_from_flaw(row.cell(*at)).0.is_empty();
        shape::open_quote(row)
            .or_else(|| self.doubt(|| is_judged().then(|| non_data::judge(header, row))?))
            .or_else(|| shape::overflow(header, row))
            .or_else(|| self.swallowed(row))
            .or_else(|| self.doubt(|| is_kept.then(|| shape::unsplit(header, row))?))
            .or_else(|| self.doubt(|| is_hidden.then(|| HIDDEN.into())))
            .or_else(|| self.edits.deciding().filter(is_blank).find_map(flaw))
    }

    /// A merged cell may mean its value for each row, as an order's id does, or for all, as a total does.
    fn blame_merged_cells(&self, faults: &mut Faults) {
        for area in &self.layout.merged {
            let [(top, left), (bottom, right)] =
                [area.start, area.end].map(|(row, column)| (row as usize + 1, column as usize));
            let mut used = self.header.used().chain(self.edits.deciding());
            let is_covered = |at: &usize| (left + usize::from(top == bottom)..=right).contains(at);
            if let Some(at) = used
                .find(is_covered)
                .filter(|_| top > self.header.record.number)
            {
                let problem =
                    "it is merged with other cells. Unmerge them, and give each its own value";
                faults.add(top, format!("column {}: {problem}", at + 1));
            }
        }
    }

    fn top_fault(&self) -> Option<String> {
        let header = &self.header;
        let top =
            records(&self.text, header.delimiter).find(|row| row.number == header.record.number)?;
        shape::open_quote(&top).or_else(|| self.swallowed(&top))
    }

    fn swallowed(&self, row: &Record) -> Option<String> {
        self.doubt(|| shape::swallowed(&self.header, row).filter(|_| !self.layout.is_workbook))
    }

    fn doubt(&self, find: impl FnOnce() -> Option<String>) -> Option<String> {
        Some((!self.as_written).then(find)?? + AS_WRITTEN)
    }
}

const HIDDEN: &str =
    "every column: the row is hidden. Show it, delete it, or leave it out with --skip";
const AS_WRITTEN: &str = ". If it is right as it is, add --as-written";
