//! What a cell may hold. An error says what is wrong and how to write it.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use chrono::DateTime;

use super::records::END_MARK;
use super::{Fault, Row};

const ID_BYTES_MAX: usize = 256;
const TEXT_BYTES_MAX: usize = 1024;
const UNIX_MS: RangeInclusive<i64> = 100_000_000_000..=253_402_300_799_999;
/// What spreadsheets and SQL clients write where they have no value.
const NO_VALUES: [&str; 9] = [
    "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "NULL", r"\N",
];

/// Stands between a cell's text and the reason why it cannot be read as it is. No workbook has it.
const FLAW: char = '\u{FFFE}';

/// A cell that is a fault only if its column is read.
pub(super) fn flawed(text: &str, reason: &str) -> String {
    format!("{FLAW}{text}{FLAW}{reason}")
}

pub(super) fn apart_from_flaw(cell: &str) -> (&str, Option<&str>) {
    let halves = cell.strip_prefix(FLAW).and_then(|it| it.split_once(FLAW));
    halves.map_or((cell, None), |(text, reason)| (text, Some(reason)))
}

pub(super) fn is_no_value(cell: &str) -> bool {
    NO_VALUES.contains(&cell)
}

/// Whether a spreadsheet would compute it, with any number of guards in front.
fn is_formula(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['\t', '\r', '\n'])
        || bare
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// The cell that a spreadsheet does not compute and that [`id`] reads as this id.
pub fn guard_id(id: &str) -> String {
    guard(id, self::id)
}

/// The same for [`text`].
pub fn guard_text(text: &str) -> String {
    guard(text, self::text)
}

fn guard(value: &str, read: fn(&str) -> Result<String, String>) -> String {
    let cell = format!("{}{value}", if is_formula(value) { "'" } else { "" });
    let is_plain = !cell.is_empty() && !cell.ends_with(END_MARK) && !cell.starts_with(FLAW);
    if is_plain && read(cell.trim()).is_ok_and(|read| read == value) {
        cell
    } else {
        wrapped(value)
    }
}

fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|rest| is_formula(rest))
        .unwrap_or(cell)
}

/// `="007"` is how a file makes a spreadsheet keep text as it is.
pub(super) fn wrapped(text: &str) -> String {
    format!("=\"{}\"", text.replace('"', "\"\""))
}

fn unwrapped(cell: &str) -> Option<String> {
    let text = cell
        .strip_prefix("=\"")?
        .strip_suffix('"')?
        .replace("\"\"", "\"");
    (wrapped(&text) == cell).then_some(text)
}

/// 12.0, 12,00 and 12.0000 can only be twelve. But 12.000 is twelve thousand in half of the world,
/// and in China 12,0000 is ten times that.
fn without_zero_fraction(number: &str) -> Option<&str> {
    let whole = number.trim_end_matches('0');
    match number.len() - whole.len() {
        0 | 3 => None,
        1 | 2 => whole.strip_suffix(['.', ',']),
        _ => whole.strip_suffix('.'),
    }
}

/// Whether a number shows that its mark is decimal: no thousands are written 0.000 or 9769.000.
pub(super) fn shows_decimals(number: &str, mark: char) -> bool {
    (number.split_once(mark)).is_some_and(|(whole, fraction)| {
        is_digits(whole) && fraction == "000" && (whole == "0" || whole.len() > 3)
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// 1.8E+18, 1,8e+18, 2E+17 or 1.8E18, but not 18e18, which may be hexadecimal.
fn is_scientific(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else {
        return false;
    };
    let unsigned = exponent.strip_prefix('+');
    match mantissa.split_once(['.', ',']) {
        Some((whole, fraction)) => [whole, fraction, unsigned.unwrap_or(exponent)]
            .into_iter()
            .all(is_digits),
        None => is_digits(mantissa) && unsigned.is_some_and(is_digits),
    }
}

/// What a program has done to an id, and the cure.
fn damage(id: &str) -> Option<&'static str> {
    let is_grouped = id.split_once(',').is_some_and(|(head, groups)| {
        let is_group = |group: &str| group.len() == 3 && is_digits(group);
        head.len() <= 3 && is_digits(head) && groups.split(',').all(is_group)
    });
    // A short one, such as 8.0, may be a size or a version.
    let is_decimal = without_zero_fraction(id)
        .is_some_and(|whole| whole.len() >= 3 && id.len() <= whole.len() + 3 && is_digits(whole));
    if is_scientific(id) {
        Some("is a long number whose digits a spreadsheet has dropped. Format the column as text")
    } else if is_grouped || is_decimal {
        Some("has been formatted as a number. Format the column as text")
    } else if id.strip_prefix(['\'', '`']).is_some_and(is_digits) {
        Some("has a mark in front that kept it text in a spreadsheet. Take the mark out")
    } else if id.contains(['\u{200B}', '\u{FEFF}']) {
        Some("holds an invisible character")
    } else if is_no_value(id) {
        Some("stands for a missing value. Fill the cell in, or empty it")
    } else {
        None
    }
}

/// A user, an order id or an item. It stays text: 007 is not 7.
pub fn id(cell: &str) -> Result<String, String> {
    let literal = unwrapped(cell);
    let id = literal.as_deref().unwrap_or_else(|| unguarded(cell));
    let shown = || String::from_iter(id.chars().take(60));
    if id.is_empty() {
        Err(format!(
            "{cell} is an empty text. Fill the cell in, or empty it"
        ))
    } else if id.contains(['\n', '\r']) {
        Err(format!(
            "{:?} runs over several lines. Is a double quote not closed?",
            shown()
        ))
    } else if id.len() > ID_BYTES_MAX {
        Err(format!(
            "it has {} bytes, and the most is {ID_BYTES_MAX}",
            id.len()
        ))
    } else if id.contains(char::is_control) {
        Err(format!("{:?} holds an invisible character", shown()))
    } else if let Some(damage) = damage(id).filter(|_| literal.is_none()) {
        Err(format!(
            "{id:?} {damage}. If it is the real id, write {}",
            wrapped(id)
        ))
    } else {
        Ok(id.to_owned())
    }
}

/// A sale's items or an item's units, so that spaces or letter case make no twin of one.
#[derive(Default)]
pub struct Known {
    names: HashSet<String>,
    /// The names that have spaces around them, by what is between the spaces.
    padded: HashMap<String, String>,
    /// The names by their lower case, with those that the file has added.
    folded: HashMap<String, String>,
}

impl Known {
    pub fn new(names: impl Iterator<Item = String>) -> Self {
        let names = HashSet::<String>::from_iter(names);
        let padded = names.iter().filter(|name| name.trim() != *name);
        let padded = padded
            .map(|name| (name.trim().into(), name.clone()))
            .collect();
        let folded = names
            .iter()
            .map(|it| (it.to_lowercase(), it.clone()))
            .collect();
        Self {
            names,
            padded,
            folded,
        }
    }

    /// Reads a name that may be new.
    pub fn admit(&mut self, row: &Row, column: &'static str) -> Result<String, Fault> {
        let name = row.need(column, |_| self.id(row.written(column)))?;
        let twin = (self.folded.entry(name.to_lowercase())).or_insert_with(|| name.clone());
        if *twin == name || self.names.contains(&name) || row.sheet.as_written {
            return Ok(name);
        }
        let problem = format!(
            "{name:?} differs from {twin:?} only in letter case. Spell them alike. If they are two, add --as-written"
        );
        Err(Fault(column, problem))
    }

    /// Reads a cell, given with its spaces.
    pub fn id(&self, written: &str) -> Result<String, String> {
        let (cell, exact) = (written.trim(), unguarded(written));
        let name = id(cell)?;
        match self.padded.get(&name).filter(|_| unwrapped(cell).is_none()) {
            Some(_) if self.names.contains(exact) => Ok(exact.into()),
            Some(twin) => Err(format!(
                "the sale has {twin:?}, which differs from {written:?} only in spaces. Write {} or {}",
                wrapped(twin),
                wrapped(&name)
            )),
            None => Ok(name),
        }
    }
}

pub fn text(cell: &str) -> Result<String, String> {
    match unwrapped(cell).unwrap_or_else(|| unguarded(cell).into()) {
        text if text.len() > TEXT_BYTES_MAX => Err(format!(
            "it has {} bytes, and the most is {TEXT_BYTES_MAX}",
            text.len()
        )),
        text => Ok(text),
    }
}

/// A code or an amount. No error shows it.
pub fn secret(cell: &str) -> Result<String, String> {
    let secret = text(cell)?;
    let is_amount = |secret: &str| {
        // One decimal is what a program gives a code that it took for a number.
        !secret.ends_with(".0") && secret.replace(['.', ','], "").parse::<u128>().is_ok()
    };
    if secret.is_empty() {
        Err("it is an empty text".into())
    } else if secret.contains(|it: char| it.is_control() && !"\t\r\n".contains(it)) {
        Err("it holds an invisible character".into())
    } else if let Some(damage) = damage(cell).filter(|_| !is_amount(cell)) {
        Err(format!(
            "it {damage}. If it is right, write it as {}",
            wrapped("…")
        ))
    } else {
        Ok(secret)
    }
}

pub fn whole(cell: &str, range: RangeInclusive<i64>) -> Result<i64, String> {
    match without_zero_fraction(cell).unwrap_or(cell).parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => Err(format!(
            "{cell:?} is not a whole number from {} to {}, in plain digits with no separator",
            range.start(),
            range.end()
        )),
    }
}

/// Unix milliseconds.
pub fn time(cell: &str) -> Result<i64, String> {
    let parsed = DateTime::parse_from_rfc3339(cell)
        .or_else(|_| DateTime::parse_from_str(&cell.replace('T', " "), "%Y-%m-%d %H:%M:%S%.f%#z"))
        .or_else(|_| DateTime::parse_from_str(&cell.replace('T', " "), "%Y-%m-%d %H:%M%#z"));
    match parsed
        .map(|time| time.timestamp_millis())
        .or_else(|_| cell.parse())
    {
        Ok(unix_ms) if UNIX_MS.contains(&unix_ms) => Ok(unix_ms),
        Ok(_) => Err(format!(
            "{cell:?} is not between 1974 and 9999. A bare number is Unix milliseconds, not seconds or days"
        )),
        Err(_) => Err(format!(
            "{cell:?} is not a time with its offset from UTC. Write 2026-11-11T00:00:00+08:00, or Unix milliseconds"
        )),
    }
}
