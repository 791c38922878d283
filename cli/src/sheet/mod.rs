//! Reads a table as people save it from a spreadsheet, for `load` and `import`.

mod header;
mod records;
mod shape;
mod strays;
mod values;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use csv::StringRecord;

use crate::terminal::{count, printable, tell};
use header::Header;
use records::{decode, records};
pub use values::{guard_formula, id, text, time, whole};

const FAULTS_SHOWN_MAX: usize = 20;

#[derive(clap::Args)]
pub struct Source {
    /// The file, or - for standard input
    file: PathBuf,
    /// The file's encoding, such as gbk, unless it starts with a byte order mark
    #[arg(long, default_value = "utf-8")]
    encoding: String,
    /// Take a row as it is, even if it looks like sums, a footer or rows run together
    #[arg(long)]
    as_written: bool,
}

pub struct Column {
    /// The first is the one in the manual. A heading may differ in case, spaces and punctuation.
    names: &'static [&'static str],
    required: bool,
}

impl Column {
    pub const fn required(names: &'static [&'static str]) -> Self {
        Self {
            names,
            required: true,
        }
    }

    pub const fn optional(names: &'static [&'static str]) -> Self {
        Self {
            names,
            required: false,
        }
    }
}

pub struct Sheet {
    file: PathBuf,
    /// For each column found: its first name, its heading in the file, and its position.
    found: Vec<(&'static str, String, usize)>,
    /// The rows that are not empty, each with the number that a spreadsheet shows for it.
    rows: Vec<(usize, StringRecord)>,
    faults: Vec<(usize, String)>,
}

pub struct Row<'a> {
    pub number: usize,
    sheet: &'a Sheet,
    record: &'a StringRecord,
}

/// What is wrong with a cell, after its column's name.
pub struct Fault(pub &'static str, pub String);

impl Sheet {
    /// The first of `columns` is the one that says what a row is about.
    pub fn read(source: &Source, columns: &[Column]) -> Result<Self> {
        let file = &source.file;
        let text = decode(file, &source.encoding)?;
        let header = Header::find(file, &text, columns)?;
        let rows: Vec<_> = records(&text, header.delimiter)
            .filter(|row| row.number > header.record.number)
            // The same header again is where two files were joined.
            .filter(|row| row.cells != header.record.cells)
            .collect();
        let mut sheet = Self {
            file: file.clone(),
            found: header.locate()?,
            rows: Vec::new(),
            faults: Vec::new(),
        };
        header.note_unread(&rows);
        let doubt = |doubt: Option<String>| {
            let doubt = doubt.filter(|_| !source.as_written)?;
            Some(format!(
                "{doubt}. If it is right as it is, add --as-written"
            ))
        };
        let top = &header.record;
        let top_fault = shape::open_quote(top).or_else(|| doubt(shape::swallowed(&header, top)));
        sheet.faults.extend(top_fault.map(|it| (top.number, it)));
        let strays = strays::find(&header, &rows);
        for (row, stray) in rows.into_iter().zip(strays) {
            let fault = shape::open_quote(&row)
                .or_else(|| doubt(stray))
                .or_else(|| shape::overflow(&header, &row))
                .or_else(|| doubt(shape::swallowed(&header, &row)))
                .or_else(|| doubt(shape::unsplit(&header, &row)));
            match fault {
                Some(fault) => sheet.faults.push((row.number, fault)),
                None => sheet.rows.push((row.number, row.cells)),
            }
        }
        sheet.note_spaces();
        ensure!(
            sheet.rows.len() + sheet.faults.len() > 0,
            "{file:?} has a header but no rows"
        );
        Ok(sheet)
    }

    /// To the module, "bob " and "bob" are two users.
    fn note_spaces(&self) {
        let is_padded = |cell: &str| !["", cell].contains(&cell.trim());
        let padded = self.rows.iter().find(|(_, record)| {
            let mut cells = self.found.iter().filter_map(|found| record.get(found.2));
            cells.any(is_padded)
        });
        if let Some((row, _)) = padded {
            tell(&format!(
                "seckill: note: dropping the spaces around cells, first in row {row}"
            ));
        }
    }

    /// Notes the fault of each row that `read` refuses.
    pub fn each_row(&mut self, mut read: impl FnMut(&Row) -> Result<(), Fault>) {
        let rows = self.rows.iter().map(|(number, record)| Row {
            number: *number,
            sheet: self,
            record,
        });
        let faults: Vec<_> = rows
            .filter_map(|row| Some((row.number, read(&row).err()?)))
            .collect();
        faults
            .into_iter()
            .for_each(|(number, fault)| self.blame(number, fault));
    }

    pub fn blame(&mut self, row: usize, Fault(column, problem): Fault) {
        let heading = self.column(column).map_or(column, |(heading, _)| heading);
        self.faults
            .push((row, format!("column {}: {problem}", printable(heading))));
    }

    /// Fails with the faults noted so far.
    pub fn check(&mut self) -> Result<()> {
        if self.faults.is_empty() {
            return Ok(());
        }
        self.faults.sort();
        let mut message = format!(
            "{:?} has {}, so nothing was changed:",
            self.file,
            count(self.faults.len(), "fault")
        );
        for (row, fault) in self.faults.iter().take(FAULTS_SHOWN_MAX) {
            message += &format!("\n  row {row}, {fault}");
        }
        if self.faults.len() > FAULTS_SHOWN_MAX {
            message += &format!("\n  and {} more", self.faults.len() - FAULTS_SHOWN_MAX);
        }
        Err(anyhow!(message))
    }

    fn column(&self, name: &str) -> Option<(&str, usize)> {
        let (_, heading, at) = self.found.iter().find(|found| found.0 == name)?;
        Some((heading, *at))
    }
}

impl Row<'_> {
    pub fn has(&self, column: &str) -> bool {
        self.sheet.column(column).is_some()
    }

    /// `None` for an empty cell, or a column that the file lacks.
    pub fn get<T>(
        &self,
        column: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Fault> {
        let cell = self
            .sheet
            .column(column)
            .and_then(|(_, at)| self.record.get(at));
        let read = |cell: &str| match cell.trim() {
            // The reader takes such quotes for part of the value.
            bare if cell.starts_with(' ') && bare.starts_with('"') => {
                Err("there is a space before its opening quote. Take the space out".into())
            }
            bare => parse(bare),
        };
        let cell = cell.filter(|cell| !cell.trim().is_empty());
        cell.map(read)
            .transpose()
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
}
