//! From a file to its rows of cells.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use encoding_rs::Encoding;

pub const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
/// A row added after the last. A quote that is never closed swallows it with all the others.
pub const END_MARK: &str = "\u{FFFF}";

pub struct Record<'a> {
    /// The number that a spreadsheet shows for the row.
    pub number: usize,
    pub cells: StringRecord,
    /// As the file has it, quotes and all.
    pub written: &'a str,
}

impl Record<'_> {
    /// The cells that have something in them, trimmed, each with its position.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        let cells = self.cells.iter().map(str::trim).enumerate();
        cells.filter(|(_, cell)| !cell.is_empty())
    }

    pub fn cell(&self, at: usize) -> &str {
        self.cells.get(at).unwrap_or_default().trim()
    }
}

/// The file's text, and `END_MARK`. `-` is standard input.
pub fn decode(path: &Path, label: &str) -> Result<String> {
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
    Ok(text.into_owned() + "\n" + END_MARK)
}

/// The rows that have something in them.
pub fn records(text: &str, delimiter: char) -> impl Iterator<Item = Record<'_>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut number = 0;
    let all = std::iter::from_fn(move || {
        let (start, mut cells) = (reader.position().byte() as usize, StringRecord::new());
        let is_read = reader
            .read_record(&mut cells)
            .expect("text in memory, in rows of any length, always reads");
        let span = &text[start..reader.position().byte() as usize];
        let written = span.trim_start_matches(['\r', '\n']);
        // The reader passes over blank lines, but a spreadsheet counts them.
        let breaks = &span[..span.len() - written.len()];
        let ends_the_last_row = text[..start].ends_with('\r') && breaks.starts_with('\n');
        number += 1 + breaks.replace("\r\n", "\n").len() - usize::from(ends_the_last_row);
        is_read.then_some(Record {
            number,
            cells,
            written,
        })
    });
    all.filter(|record| record.written != END_MARK && record.filled().next().is_some())
}
