//! Messages, progress, and text that is safe to show.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// It draws on standard error, and only if that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// How a command that ran to its end found things.
pub enum Verdict {
    Good,
    NeedsAttention,
}

/// Prints a line of the result. Unlike `println!`, a closed pipe is an error and no panic.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::terminal::print_line(&format!($($format)*))
    };
}
pub(crate) use say;

pub fn print_line(line: &str) -> std::io::Result<()> {
    use std::io::Write;
    BARS.suspend(|| writeln!(std::io::stdout(), "{}", printable(line)))
}

/// Prints a line for a program, exactly as it is unless a terminal would get it.
pub fn print_data(line: &str) -> std::io::Result<()> {
    use std::io::{IsTerminal, Write};
    if std::io::stdout().is_terminal() {
        return print_line(line);
    }
    writeln!(std::io::stdout(), "{line}")
}

/// Prints to standard error.
pub fn tell(message: &str) {
    use std::io::Write;
    let lines: Vec<_> = without_secrets(message).lines().map(printable).collect();
    // With standard error gone there is nobody to tell, and the work must go on.
    let _ = BARS.suspend(|| writeln!(std::io::stderr(), "{}", lines.join("\n")));
}

pub fn progress(what: &'static str, length: i64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}");
    let bar = ProgressBar::new(length.unsigned_abs())
        .with_style(style.expect("the template is valid"))
        .with_message(what)
        .with_finish(ProgressFinish::AndClear);
    BARS.add(bar)
}

/// A message may quote an argument, and a URL in the wrong place is still a secret.
fn without_secrets(message: &str) -> String {
    let arguments = std::env::args_os().filter_map(|argument| argument.into_string().ok());
    arguments.fold(message.to_owned(), |message, argument| {
        match argument.split_once("://") {
            Some((_, rest)) if rest.contains(['@', '?']) => message
                .replace(rest, "...")
                .replace(&rest.escape_debug().to_string(), "..."),
            _ => message,
        }
    })
}

/// Users' text, with whatever would steer a terminal or reorder a line spelled out.
pub fn printable(text: &str) -> String {
    const KEPT: [char; 3] = ['\'', '"', '\\'];
    let mut shown = String::new();
    // By runs, since a character taken alone is escaped if it is a combining mark, as in Thai.
    for run in text.split_inclusive(KEPT) {
        let plain = run.trim_end_matches(KEPT);
        shown.extend(plain.escape_debug());
        shown += &run[plain.len()..];
    }
    shown
}

/// "1 order", "2 orders".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or_default() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// Lines up columns by their width on screen. The first `left` are text, the others numbers.
pub fn table<const N: usize>(rows: &[[String; N]], left: usize) -> Vec<String> {
    use console::{Alignment, measure_text_width, pad_str};
    let widths: [usize; N] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| measure_text_width(&row[at]))
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let align = |at| {
            if at < left {
                Alignment::Left
            } else {
                Alignment::Right
            }
        };
        let cells: [_; N] =
            std::array::from_fn(|at| pad_str(&row[at], widths[at], align(at), None));
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
