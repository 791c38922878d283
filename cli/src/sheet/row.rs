//! The cells of one row, by the names of their columns.

use std::ops::RangeInclusive;

use super::header::quoted;
use super::records::Record;
use super::values::{apart_from_flaw, shows_decimals, whole};
use super::{Fault, Sheet};

pub struct Row<'a> {
    pub(super) sheet: &'a Sheet,
    record: Record<'a>,
    /// The columns that are mapped or joined.
    edited: Vec<(&'static str, String)>,
}

impl<'a> Row<'a> {
    pub(super) fn new(sheet: &'a Sheet, record: Record<'a>) -> Self {
        let edited = sheet.edits.apply(&sheet.header, &record);
        Self {
            sheet,
            record,
            edited,
        }
    }

    /// The number that a spreadsheet shows for the row.
    pub fn number(&self) -> usize {
        self.record.number
    }

    pub fn has(&self, column: &str) -> bool {
        self.sheet.has(column)
    }

    /// The cell with the spaces around it. Empty if the file lacks the column.
    pub fn written(&self, column: &str) -> &str {
        let edited = self.edited.iter().find(|(name, _)| *name == column);
        let own = || self.record.cells.get(self.sheet.header.position(column)?);
        (edited.map(|(_, text)| text.as_str()).or_else(own)).unwrap_or_default()
    }

    /// The first cell of a column, and how many cells are filled: of those joined in it, or else of all.
    pub fn outline(&self, column: &str) -> (&str, usize) {
        let (header, record) = (&self.sheet.header, &self.record);
        let joined = header.joined.iter().find(|(name, _)| *name == column);
        let counts = |(at, _): &(usize, &str)| joined.is_none_or(|(_, places)| places.contains(at));
        let first = header.position(column).map_or("", |at| record.cell(at));
        (first, record.filled().filter(counts).count())
    }

    pub(super) fn is_padded(&self) -> bool {
        let mut cells = (self.sheet.header.used()).filter_map(|at| self.record.cells.get(at));
        cells.any(|cell| !["", cell].contains(&cell.trim()))
    }

    /// A number that every row must have. 12.000 is twelve only if its column shows that.
    pub fn count(&self, column: &'static str, range: RangeInclusive<i64>) -> Result<i64, Fault> {
        let cell = self.written(column).trim();
        let halves = cell.strip_suffix("000").and_then(|it| {
            let mark = it.chars().next_back().filter(|mark| ".,".contains(*mark))?;
            Some((&it[..it.len() - 1], mark))
        });
        let is_decimal = |&(_, mark): &(&str, char)| {
            let shows = |row: Row| shows_decimals(row.written(column).trim(), mark);
            let mut known = self.sheet.decimals.borrow_mut();
            *known
                .entry((column, mark))
                .or_insert_with(|| self.sheet.rows().any(shows))
        };
        let number = halves.filter(is_decimal).map_or(cell, |(number, _)| number);
        let count = self.need(column, |_| whole(number, range.clone()));
        count.map_err(|Fault(column, problem)| {
            let header = &self.sheet.header;
            let heading = header.position(column).map_or("", |at| header.record.cell(at));
            let flag = |rest: &str| quoted(&format!("{}{rest}", heading.replace([':', '='], " ")));
            let advice = match halves {
                // An order that is left out would have its stock sold again.
 _ if cell.is_empty() && range.contains(&0) => format!(". To leave such rows out, add --skip {}", flag("=")),
                _ if cell.starts_with('-') && range.contains(&0) => format!(
                    ". To read such cells as 0, add --map {}. To leave their rows out, add --skip {}",
                    flag(":-*=0"),
                    flag("=-*")
                ),
                Some((_, mark)) if number == cell => format!(
                    ". It may mean thousands. Only if it does not, add --map {}",
                    flag(&format!(":*{mark}000=*"))
                ),
                _ => String::new(),
            };
            Fault(column, problem + &advice)
        })
    }

    /// `None` for an empty cell, or a column that the file lacks.
    pub fn get<T>(
        &self,
        column: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Fault> {
        let cell = self.written(column);
        if let (_, Some(flaw)) = apart_from_flaw(cell.trim()) {
            return Err(Fault(column, flaw.into()));
        }
        match cell.trim() {
            "" => Ok(None),
            // The reader takes such quotes for part of the value.
            bare if cell.starts_with(' ') && bare.starts_with('"') => {
                Err("there is a space before its opening quote. Take the space out".into())
            }
            bare => parse(bare).map(Some),
        }
        .map_err(|problem| Fault(column, problem))
    }

    pub fn need<T>(
        &self,
        column: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, Fault> {
        self.get(column, parse)?
            .ok_or_else(|| Fault(column, "it is empty".into()))
    }

    /// Where the file has the column, an empty cell is more likely a slip than a wish for the default.
    pub fn or<T>(
        &self,
        default: T,
        column: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, Fault> {
        if self.has(column) {
            self.need(column, parse)
        } else {
            Ok(default)
        }
    }
}
