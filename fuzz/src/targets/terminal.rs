//! What the sheet reader needs of the tool's terminal, without the printing.

pub fn tell(_: &str) {}

pub fn printable(text: &str) -> String {
    text.escape_debug().to_string()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}")
}
