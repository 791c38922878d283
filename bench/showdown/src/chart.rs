//! The long sale as a bar chart in SVG.

use std::cmp::Reverse;

use crate::contenders::{Contender, MODULE, Promise};
use crate::report::{Row, grouped, milliseconds};
use crate::scenario::Scenario;

const WIDTH: u64 = 800;
const LEFT: u64 = 24;
const RIGHT: u64 = WIDTH - LEFT;
const BARS_LEFT: u64 = 240;
const BAR_MAX: u64 = 400;
const LINE: u64 = 24;

/// It paints its own background, so it stays legible where a page's theme is not the system's.
const STYLE: &str = "\
text { font: 13px Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 17px } .title, .strong { font-weight: bold } .quiet { fill: #59636e }
.card { fill: #fff; stroke: #d1d9e0 }
.module { fill: #0969da } .safe { fill: #8c959f } .faulty { fill: #d4801a }
.bare { fill: none; stroke: #8c959f; stroke-width: 1.5 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .quiet { fill: #9198a1 }
  .card { fill: #0d1117; stroke: #3d444d } .module { fill: #4493f8 }
}";

const LEGEND: [(u64, &str, &str); 4] = [
    (LEFT, "module", "this module"),
    (150, "safe", "safe, one win per buyer"),
    (346, "bare", "safe, but a buyer can win twice"),
    (586, "faulty", "can oversell"),
];

pub fn svg(scenario: &Scenario, hardware: &str, rows: &[Row]) -> String {
    let mut shapes = vec![
        text(LEFT, 34, "title", "Purchases a second in a long sale"),
        text(LEFT, 56, "quiet", &format!("{scenario}; {hardware}")),
    ];
    for (x, class, meaning) in LEGEND {
        shapes.extend([bar(x, 86, 14, class), text(x + 20, 86, "", meaning)]);
    }

    let fastest = rows
        .iter()
        .map(|row| row.tally.per_second)
        .fold(1, u64::max);
    let language = |row: &Row| row.contender.driver.language();
    let mut y = 86;
    for group in rows.chunk_by(|a, b| language(a) == language(b)) {
        y += LINE * 3 / 2;
        let heading = format!("Driven from {}", language(&group[0]));
        shapes.push(text(LEFT, y, "quiet strong", &heading));
        shapes.push(flush_right(y, "quiet strong", "p99, ms"));
        let mut group: Vec<_> = group.iter().collect();
        group.sort_by_key(|row| Reverse(row.tally.per_second));
        for Row { contender, tally } in group {
            y += LINE;
            let weight = if contender.name == MODULE {
                "strong"
            } else {
                ""
            };
            let length = (tally.per_second * BAR_MAX).div_ceil(fastest);
            shapes.extend([
                text(LEFT, y, weight, contender.name),
                bar(BARS_LEFT, y, length, colour(contender)),
                text(
                    BARS_LEFT + length + 8,
                    y,
                    weight,
                    &grouped(tally.per_second),
                ),
                flush_right(y, weight, &milliseconds(tally.p99)),
            ]);
        }
    }

    let height = y + LINE;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>Purchases a second in a long sale, by contender</title>
<style>
{STYLE}
</style>
<rect class="card" x="0.5" y="0.5" width="{}" height="{}" rx="8"/>
{}
</svg>
"#,
        WIDTH - 1,
        height - 1,
        shapes.join("\n")
    )
}

fn colour(contender: &Contender) -> &'static str {
    match contender.promise {
        _ if contender.name == MODULE => "module",
        Promise::Both => "safe",
        Promise::Stock => "bare",
        Promise::Nothing | Promise::Repeats => "faulty",
    }
}

fn text(x: u64, y: u64, class: &str, words: &str) -> String {
    format!(r#"<text x="{x}" y="{y}" class="{class}">{words}</text>"#)
}

fn flush_right(y: u64, class: &str, words: &str) -> String {
    format!(r#"<text x="{RIGHT}" y="{y}" class="{class}" text-anchor="end">{words}</text>"#)
}

/// Sits beside text whose baseline is `y`.
fn bar(x: u64, y: u64, length: u64, class: &str) -> String {
    let top = y - 12;
    format!(r#"<rect x="{x}" y="{top}" width="{length}" height="14" class="{class}"/>"#)
}
