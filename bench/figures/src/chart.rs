//! A bar chart in SVG. Its words go in as they are, so they must hold no markup.

use crate::grouped;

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

pub struct Chart<'a> {
    pub title: &'a str,
    pub subtitle: &'a str,
    /// How far from the left, the class and its meaning.
    pub legend: &'a [(u64, &'a str, &'a str)],
    /// Over the bars' notes.
    pub note_heading: &'a str,
    pub groups: Vec<(String, Vec<Bar>)>,
}

pub struct Bar {
    pub name: String,
    pub value: u64,
    /// `module`, `safe`, `bare` or `faulty`.
    pub class: &'static str,
    pub note: String,
}

pub fn svg(chart: &Chart) -> String {
    let title = chart.title;
    let mut shapes = vec![
        text(LEFT, 34, "title", title),
        text(LEFT, 56, "quiet", chart.subtitle),
    ];
    for &(x, class, meaning) in chart.legend {
        shapes.push(bar(LEFT + x, 86, 14, class));
        shapes.push(text(LEFT + x + 20, 86, "", meaning));
    }

    let bars = chart.groups.iter().flat_map(|(_, bars)| bars);
    let longest = bars.map(|bar| bar.value).fold(1, u64::max);
    let mut y = 86;
    for (heading, bars) in &chart.groups {
        y += LINE * 3 / 2;
        shapes.push(text(LEFT, y, "quiet strong", heading));
        shapes.push(flush_right(y, "quiet strong", chart.note_heading));
        for Bar {
            name,
            value,
            class,
            note,
        } in bars
        {
            y += LINE;
            let weight = if *class == "module" { "strong" } else { "" };
            let length = (value * BAR_MAX).div_ceil(longest);
            shapes.extend([
                text(LEFT, y, weight, name),
                bar(BARS_LEFT, y, length, class),
                text(BARS_LEFT + length + 8, y, weight, &grouped(*value)),
                flush_right(y, weight, note),
            ]);
        }
    }

    let height = y + LINE;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{title}</title>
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
