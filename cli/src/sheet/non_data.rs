//! Finds the rows under the header that are no data. Each would become an item or an order.

use super::header::Header;
use super::records::Record;

/// In lower case, with no spaces.
const SUM_LABELS: &str = "total totals subtotal grandtotal sum summe gesamt totaal totale итого \
    合计 合計 总计 總計 総計 小计 小計 共计 共計 汇总 匯總 总和 總和 总数 總數 합계";
/// What a SQL client or a report counts in its last line.
const COUNTED: [&str; 5] = ["row", "record", "行", "条", "筆"];

/// Why the row looks like something else, after the column's number.
pub fn judge(header: &Header, row: &Record) -> Option<String> {
    let (first, key) = (row.filled().next()?, (header.key(), row.cell(header.key())));
    let label = [first, key]
        .into_iter()
        .find(|(_, cell)| is_sum_label(cell));
    let what = if label.is_some() {
        "a row of sums. Delete the row, or leave it out with --skip"
    } else if header.is_rivalled_by(row) {
        "a second header. Keep one header and one table"
    } else if row.filled().all(|(_, cell)| is_ruling(cell)) {
        "a ruled line or a code fence. Delete the row"
    } else if row.filled().count() == 1 && is_row_count(first.1) {
        "a footer. Delete the row, or leave it out with --skip"
    } else {
        return None;
    };
    let (at, cell) = label.unwrap_or(first);
    let shown: String = cell.chars().take(60).collect();
    Some(format!("column {}: {shown:?} looks like {what}", at + 1))
}

/// "Total", "合 计：", "**Sum**", "Total (3 items)".
fn is_sum_label(cell: &str) -> bool {
    let label = cell.split([':', '：', '(', '（']).next().unwrap_or(cell);
    let label = label
        .replace([' ', '\u{3000}', '*', '-'], "")
        .to_lowercase();
    SUM_LABELS.contains(&label) && SUM_LABELS.split(' ').any(|known| known == label)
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
