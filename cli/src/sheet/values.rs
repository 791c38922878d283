//! What a cell may hold. An error says what is wrong and how to write it.

use std::ops::RangeInclusive;

use chrono::DateTime;

const ID_BYTES_MAX: usize = 256;
const TEXT_BYTES_MAX: usize = 1024;
const UNIX_MS: RangeInclusive<i64> = 100_000_000_000..=253_402_300_799_999;
/// 12.0 and 12,00 can only be twelve, but 12.000 is twelve thousand in half of the world.
const ZERO_FRACTIONS: [&str; 4] = [".0", ".00", ",0", ",00"];
/// What spreadsheets and SQL clients write where they have no value.
const NO_VALUES: &str = r"#N/A #REF! #VALUE! #NAME? #DIV/0! #NUM! #NULL! NULL \N";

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

/// `="007"` is how a file makes a spreadsheet keep text as it is.
fn unwrapped(cell: &str) -> Option<&str> {
    let text = cell.strip_prefix("=\"")?.strip_suffix('"')?;
    (!text.contains('"')).then_some(text)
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
    let is_decimal = ZERO_FRACTIONS
        .iter()
        .filter_map(|zeros| id.strip_suffix(zeros))
        .any(|whole| whole.len() >= 3 && is_digits(whole));
    if is_scientific(id) {
        Some("is a long number whose digits a spreadsheet has dropped. Format the column as text")
    } else if is_grouped || is_decimal {
        Some("has been formatted as a number. Format the column as text")
    } else if id.strip_prefix(['\'', '`']).is_some_and(is_digits) {
        Some("has a mark in front that kept it text in a spreadsheet. Take the mark out")
    } else if NO_VALUES.split(' ').any(|mark| mark == id) {
        Some("stands for a missing value. Fill the cell in, or empty it")
    } else {
        None
    }
}

/// A user, an order id or an item. It stays text: 007 is not 7.
pub fn id(cell: &str) -> Result<String, String> {
    let literal = unwrapped(cell);
    let id = literal.unwrap_or_else(|| unguarded(cell));
    let shown: String = id.chars().take(60).collect();
    if id.is_empty() {
        Err(format!(
            "{cell} is an empty text. Fill the cell in, or empty it"
        ))
    } else if id.contains(['\n', '\r']) {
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
    } else if let Some(damage) = damage(id).filter(|_| literal.is_none()) {
        Err(format!(
            "{id:?} {damage}. If it is the real id, write =\"{id}\""
        ))
    } else {
        Ok(id.to_owned())
    }
}

pub fn text(cell: &str) -> Result<String, String> {
    match unwrapped(cell).unwrap_or_else(|| unguarded(cell)) {
        text if text.len() > TEXT_BYTES_MAX => Err(format!(
            "it has {} bytes, and the most is {TEXT_BYTES_MAX}",
            text.len()
        )),
        text => Ok(text.to_owned()),
    }
}

pub fn whole(cell: &str, range: RangeInclusive<i64>) -> Result<i64, String> {
    let digits = ZERO_FRACTIONS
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
