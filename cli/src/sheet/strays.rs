//! Finds the rows under the header that are no data. Each would become an item or an order.

use super::header::Header;
use super::records::Record;

/// In lower case, with no spaces.
const SUM_LABELS: &str = "total totals subtotal grandtotal sum summe gesamt totaal totale итого \
    合计 合計 总计 總計 総計 小计 小計 共计 共計 汇总 匯總 总和 總和 总数 總數 합계";
/// What a SQL client or a report counts in its last line.
const COUNTED: [&str; 5] = ["row", "record", "行", "条", "筆"];

/// For each row, why it looks like something else, after the column's number.
pub fn find(header: &Header, rows: &[Record]) -> Vec<Option<String>> {
    let footer = footer_start(header, rows);
    let judge = |(index, row): (usize, &Record)| {
        let (first, key) = (row.filled().next()?, (header.key, row.cell(header.key)));
        let is_sums = |(_, cell): &(usize, &str)| {
            is_sum_label(cell) || has_sum_word(cell) && adds_up(row, &rows[..index])
        };
        let ((at, cell), what) = if let Some(label) = [first, key].into_iter().find(is_sums) {
            (label, "a row of sums. Delete the row")
        } else if header.is_rivalled_by(row) {
            (first, "a second header. Keep one header and one table")
        } else if row.filled().all(|(_, cell)| is_ruling(cell)) {
            (first, "a ruled line or a code fence. Delete the row")
        } else if index >= footer || is_lone(row) && is_row_count(first.1) {
            (first, "a footer. Delete the row")
        } else {
            return None;
        };
        let shown: String = cell.chars().take(60).collect();
        Some(format!("column {}: {shown:?} looks like {what}", at + 1))
    };
    rows.iter().enumerate().map(judge).collect()
}

/// "Total", "合 计：", "**Sum**", "Total (3 items)".
fn is_sum_label(cell: &str) -> bool {
    let label = cell.split([':', '：', '(', '（']).next().unwrap_or(cell);
    let label = label
        .replace([' ', '\u{3000}', '*', '-'], "")
        .to_lowercase();
    SUM_LABELS.split(' ').any(|known| known == label)
}

/// "Total stock" or "Phones Total", but also "Colgate Total".
fn has_sum_word(cell: &str) -> bool {
    cell.contains(' ') && cell.split(' ').any(is_sum_label)
}

/// Whether a number in the row is the sum of two or more just above it.
fn adds_up(row: &Record, above: &[Record]) -> bool {
    row.filled().any(|(at, cell)| {
        let number = |cell: &str| cell.parse::<u64>().ok();
        let numbers = above.iter().rev().map_while(|row| number(row.cell(at)));
        let rests = numbers.scan(number(cell), |rest, number| {
            *rest = (*rest)?.checked_sub(number);
            *rest
        });
        rests.skip(1).any(|rest| rest == 0)
    })
}

fn is_ruling(cell: &str) -> bool {
    cell.starts_with("```") || cell.len() >= 3 && cell.chars().all(|c| "-=+:|~_*".contains(c))
}

/// "(2 rows)", "2 rows in set", "共2条".
fn is_row_count(cell: &str) -> bool {
    let counted = cell.trim_start_matches(['(', '（', '共', ' ']);
    let noun = counted.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_noun = |known: &&str| match noun.strip_prefix(' ') {
        Some(noun) => noun.to_lowercase().starts_with(known),
        None => !known.is_ascii() && noun.starts_with(known),
    };
    noun.len() < counted.len() && COUNTED.iter().any(is_noun)
}

fn is_lone(row: &Record) -> bool {
    row.filled().count() == 1
}

/// A footer is lone cells of prose at the end, under ids that have no spaces.
fn footer_start(header: &Header, rows: &[Record]) -> usize {
    let is_prose = |cell: &str| cell.contains([' ', '：']);
    let is_note = |row: &Record| is_lone(row) && row.filled().all(|(_, cell)| is_prose(cell));
    let Some(last) = rows.iter().rposition(|row| !is_note(row)) else {
        return rows.len();
    };
    let mut above = rows[..=last].iter();
    if above.any(|row| is_prose(row.cell(header.key))) {
        rows.len()
    } else {
        last + 1
    }
}
