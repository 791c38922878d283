//! What a cell may hold. An error says what is wrong and how to write it.

use std::ops::RangeInclusive;

use chrono::DateTime;

const ID_BYTES_MAX: usize = 256;
const TEXT_BYTES_MAX: usize = 1024;
const UNIX_MS: RangeInclusive<i64> = 100_000_000_000..=253_402_300_799_999;

/// Whether a spreadsheet would compute it, with any number of guards in front.
fn is_formula(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.starts_with(['\t', '\r', '\n'])
        || bare
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// An apostrophe in front keeps it text. Reading a cell takes the apostrophe off again.
pub fn guard_formula(text: &str) -> String {
    if is_formula(text) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|rest| is_formula(rest))
        .unwrap_or(cell)
}

/// A user, an order id or an item. It stays text: 007 is not 7.
pub fn id(cell: &str) -> Result<String, String> {
    let id = unguarded(cell);
    let shown: String = id.chars().take(60).collect();
    if id.contains(['\n', '\r']) {
        Err(format!(
            "{shown:?} runs over several lines. Is a double quote not closed?"
        ))
    } else if id.len() > ID_BYTES_MAX {
        Err(format!(
            "it has {} bytes, and the most is {ID_BYTES_MAX}",
            id.len()
        ))
    } else if id.contains(|c: char| c.is_control() || matches!(c, '\u{200B}' | '\u{FEFF}')) {
        Err(format!("{shown:?} holds an invisible character"))
    } else if id.contains("E+")
        && id.starts_with(|c: char| c.is_ascii_digit())
        && id.parse::<f64>().is_ok()
    {
        Err(format!(
            "{id:?} is a long number whose digits a spreadsheet has dropped. Format the column as text"
        ))
    } else {
        Ok(id.to_owned())
    }
}

pub fn text(cell: &str) -> Result<String, String> {
    match unguarded(cell) {
        text if text.len() > TEXT_BYTES_MAX => Err(format!(
            "it has {} bytes, and the most is {TEXT_BYTES_MAX}",
            text.len()
        )),
        text => Ok(text.to_owned()),
    }
}

pub fn whole(cell: &str, range: RangeInclusive<i64>) -> Result<i64, String> {
    // 12.0 and 12,00 can only be twelve, but 12.000 is twelve thousand in half of the world.
    let digits = [".0", ".00", ",0", ",00"]
        .iter()
        .find_map(|zeros| cell.strip_suffix(zeros))
        .unwrap_or(cell);
    match digits.parse() {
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
