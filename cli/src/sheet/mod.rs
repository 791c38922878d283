//! Reads a table as people save it from a spreadsheet, for `load` and `import`.

mod values;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
use encoding_rs::Encoding;

use crate::terminal::{count, printable, tell};
pub use values::{guard_formula, id, text, time, whole};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A row added after the last. A quote that is never closed swallows it with all the others.
const END_MARK: &str = "\u{FFFF}";
const ROWS_ABOVE_HEADER_MAX: usize = 100;
const FAULTS_SHOWN_MAX: usize = 20;
/// How a spreadsheet's row of sums is labelled. Read as an item, it would double the stock.
const SUM_LABELS: [&str; 9] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "合計",
    "合计",
    "总计",
    "小计",
    "總計",
];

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
    /// `-` is standard input.
    pub fn read(path: &Path, encoding: &str, columns: &[Column]) -> Result<Self> {
        let text = decode(path, encoding)? + "\n" + END_MARK;
        let header_at = |delimiter| {
            let mut top = records(&text, delimiter).take(ROWS_ABOVE_HEADER_MAX);
            Some((
                top.position(|(_, record)| is_header(&record, columns))?,
                delimiter,
            ))
        };
        let Some((above, delimiter)) = DELIMITERS.into_iter().filter_map(header_at).min() else {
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
            bail!(
                "{path:?} has no header row that names {}. Its first row is {first:?}",
                required.join(" and ")
            );
        };
        let mut rows = records(&text, delimiter).skip(above);
        let (number, header) = rows.next().expect("the header was just found");
        let mut sheet = Self {
            found: locate(&header, number, columns)?,
            rows: Vec::new(),
            faults: Vec::new(),
        };
        for (number, record) in rows {
            let is_stray =
                |(at, cell): (usize, &str)| at >= header.len() && !cell.trim().is_empty();
            let fault = if record == [END_MARK][..] || record == header {
                // A second header is where two files were joined.
                continue;
            } else if record.as_slice().ends_with(END_MARK) {
                format!("column {}: its double quote is never closed", record.len())
            } else if record.iter().enumerate().any(is_stray) {
                format!(
                    "column {}: the row has more cells than the header. Put a value that holds {:?} in double quotes",
                    header.len() + 1,
                    char::from(delimiter),
                )
            } else if SUM_LABELS
                .contains(&&*record[0].trim_matches([' ', ':', '：']).to_lowercase())
            {
                format!(
                    "column 1: {:?} looks like a row of sums. Delete the row",
                    &record[0]
                )
            } else {
                sheet.rows.push((number, record));
                continue;
            };
            sheet.faults.push((number, fault));
        }
        sheet.note_spaces();
        ensure!(
            sheet.rows.len() + sheet.faults.len() > 0,
            "{path:?} has a header but no rows"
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
    pub fn check(&mut self, path: &Path) -> Result<()> {
        if self.faults.is_empty() {
            return Ok(());
        }
        self.faults.sort();
        let mut message = format!(
            "{path:?} has {}, so nothing was changed:",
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

fn decode(path: &Path, label: &str) -> Result<String> {
    let encoding = Encoding::for_label(label.as_bytes()).with_context(|| {
        format!("--encoding takes a name such as utf-8, gbk, big5 or windows-1252, got {label:?}")
    })?;
    let mut bytes = Vec::new();
    match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    }
    .with_context(|| format!("cannot read {path:?}"))?;
    ensure!(
        !bytes.starts_with(b"PK\x03\x04") && !bytes.starts_with(b"\xD0\xCF\x11\xE0"),
        "{path:?} is a workbook or an archive. Save the sheet as CSV"
    );
    let (text, used, is_malformed) = encoding.decode(&bytes);
    if is_malformed {
        let line = text
            .split('\u{FFFD}')
            .next()
            .unwrap_or_default()
            .matches('\n')
            .count()
            + 1;
        bail!(
            "line {line} of {path:?} is not {} text. Name its encoding, as in --encoding gbk",
            used.name()
        );
    }
    Ok(text.into_owned())
}

/// The rows that have something in them.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut number = 0;
    let numbered = reader.into_records().map(move |record| {
        let record = record.expect("text in memory, in rows of any length, always reads");
        // The reader passes over blank lines, but a spreadsheet counts them.
        let start = record
            .position()
            .map_or(0, |position| position.byte() as usize);
        let rest = &text[start..];
        let breaks = &rest[..rest.len() - rest.trim_start_matches(['\r', '\n']).len()];
        let ends_the_last_row = text[..start].ends_with('\r') && breaks.starts_with('\n');
        number += 1 + breaks.replace("\r\n", "\n").len() - usize::from(ends_the_last_row);
        (number, record)
    });
    numbered.filter(|(_, record)| record.iter().any(|cell| !cell.trim().is_empty()))
}

fn is_named(cell: &str, names: &[&str]) -> bool {
    let plain = |text: &str| -> String { text.chars().filter(|c| c.is_alphanumeric()).collect() };
    let cell = plain(cell);
    names
        .iter()
        .any(|name| plain(name).eq_ignore_ascii_case(&cell))
}

fn is_header(record: &StringRecord, columns: &[Column]) -> bool {
    let mut required = columns.iter().filter(|column| column.required);
    required.all(|column| record.iter().any(|heading| is_named(heading, column.names)))
}

fn locate(
    header: &StringRecord,
    row: usize,
    columns: &[Column],
) -> Result<Vec<(&'static str, String, usize)>> {
    let (mut found, mut ignored) = (Vec::<(_, String, _)>::new(), Vec::new());
    for (at, heading) in header.iter().map(str::trim).enumerate() {
        match columns
            .iter()
            .find(|column| is_named(heading, column.names))
            .map(|column| column.names[0])
        {
            Some(name) if found.iter().any(|found| found.0 == name) => {
                bail!(
                    "row {row}, column {}: the header has a second {name} column, {heading:?}",
                    at + 1
                );
            }
            Some(name) => found.push((name, heading.to_owned(), at)),
            None if heading.is_empty() => {}
            None => ignored.push(format!("{heading:?}")),
        }
    }
    // A misspelled "limit" must not vanish without a word.
    if !ignored.is_empty() {
        tell(&format!(
            "seckill: note: not reading the columns {}",
            ignored.join(", ")
        ));
    }
    Ok(found)
}
