//! From a file to its rows of cells.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use csv::StringRecord;
use encoding_rs::Encoding;

use super::Source;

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

pub fn decode(bytes: Vec<u8>, source: &Source) -> Result<String> {
    let (path, label) = (&source.file, source.encoding.as_deref().unwrap_or("utf-8"));
    let encoding = Encoding::for_label(label.as_bytes()).with_context(|| {
        format!("--encoding takes a name such as utf-8, gbk, big5 or windows-1252, got {label:?}")
    })?;
    match encoding.decode(&bytes) {
        (text, used, true) => {
            let sound = text.split('\u{FFFD}').next().unwrap_or_default();
            bail!(
                "line {} of {path:?} is not {} text. Name its encoding, as in --encoding gbk",
                sound.matches('\n').count() + 1,
                used.name()
            )
        }
        (Cow::Owned(text), ..) => Ok(text),
        // In place, so that a large file is in memory once.
        (Cow::Borrowed(text), ..) => {
            let mark = bytes.len() - text.len();
            let mut text = String::from_utf8(bytes)?;
            text.drain(..mark);
            Ok(text)
        }
    }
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
        let (start, mut cells) = (
            reader.position().byte() as usize,
            StringRecord::with_capacity(256, 16),
        );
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
