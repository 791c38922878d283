//! What the benchmarks share: reading the machine, and showing what they measured.

pub mod chart;

use std::fs;
use std::time::Duration;

use testkit::Server;

/// Time that the server's main thread has spent on a CPU, in the kernel too.
pub fn main_thread_cpu(server: &Server) -> Duration {
    // The kernel adds up a thread's time when it stops running, so let it get back to its waiting.
    std::thread::sleep(Duration::from_micros(300));
    let path = format!("/proc/{0}/task/{0}/schedstat", server.pid());
    let stats = fs::read_to_string(path).expect("the benchmark needs Linux's schedstat");
    let ns = stats.split(' ').next().and_then(|ns| ns.parse().ok());
    Duration::from_nanos(ns.expect("a time"))
}

pub fn hardware() -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, name)| name);
    let cores = std::thread::available_parallelism().expect("a count of cores");
    format!("{cores} cores of {model}")
}

pub fn server_version(server: &Server) -> String {
    let (name, field) = if server.is_valkey() {
        ("Valkey", "valkey_version")
    } else {
        ("Redis", "redis_version")
    };
    format!("{name} {}", server.client().info("server", field))
}

pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// With fewer decimals the larger it is.
pub fn rounded(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => grouped(value.round() as u64),
    }
}

pub fn milliseconds(time: Duration) -> String {
    rounded(time.as_secs_f64() * 1e3)
}

/// Starts a Markdown table whose first `text_columns` are flush left, and the others flush right.
pub fn table(text_columns: usize, headings: &[&str]) {
    let rule = |column| {
        if column < text_columns {
            "---|"
        } else {
            "--:|"
        }
    };
    let rules: String = (0..headings.len()).map(rule).collect();
    println!("\n| {} |\n|{rules}", headings.join(" | "));
}

pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    let cells: Vec<_> = cells.into_iter().collect();
    println!("| {name} | {} |", cells.join(" | "));
}

/// Marks what `print` prints, so that `scripts/figures` can put it in its place in the manual.
pub fn block(name: &str, print: impl FnOnce()) {
    println!("\n<!-- {name} -->");
    print();
    println!("\n<!-- end -->");
}
