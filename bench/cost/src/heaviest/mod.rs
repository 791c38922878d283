//! The heaviest legal cases of every command: how long each holds the server, and how large its
//! reply is.

mod cases;

use std::collections::BTreeMap;
use std::ops::Range;

use figures::{block, grouped, main_thread_cpu, rounded, row, table};
use serde_json::Value;
use testkit::{Client, Server, wait_until};

use crate::meter::{Size, counter, forget_times, times_ms};

const NOT_MEASURED: [&str; 7] = [
    "setstock", "addstock", "getstock", "apply", "load", "primary", "help",
];

/// The other commands share one row.
const LISTED_MAX: usize = 5;

const PAST: u64 = 1_000_000_000_000;
const FUTURE: u64 = 9_000_000_000_000;

#[derive(Default)]
struct Worst {
    ms: f64,
    case: &'static str,
    bytes: u64,
}

/// A server with one sale, `s`, that is built to make some commands slow.
struct Case<'a> {
    name: &'static str,
    server: Server,
    client: Client,
    worst: &'a mut BTreeMap<String, Worst>,
}

impl<'a> Case<'a> {
    fn new(name: &'static str, worst: &'a mut BTreeMap<String, Worst>) -> Self {
        // With an AOF, so that replicating a change is part of its time.
        let server = Server::with(&["auto-aof-rewrite-percentage 0"]);
        let client = server.client();
        Self {
            name,
            server,
            client,
            worst,
        }
    }

    fn prepare(&mut self, line: &str) -> Value {
        self.client.reply(&format!("SECKILL.{line}"))
    }

    fn stock(&mut self, items: Range<usize>, total: u64) {
        for first in items.clone().step_by(1000) {
            let batch = first..items.end.min(first + 1000);
            let rules = format!("LIMIT 1000000000 START {PAST} END {FUTURE}");
            let items = each(batch, |n| format!("ITEM {} {total} {rules}", long(n)));
            self.time(&format!("STOCK.SET s {items}"), "OK");
        }
    }

    /// Sends a command whose reply must contain `expected`. `FORMAT $` stands for both formats.
    fn time(&mut self, line: &str, expected: &str) -> Value {
        self.time_after(&[], line, expected)
    }

    /// The commands `before` share its transaction, so that the timer cannot run in between.
    fn time_after(&mut self, before: &[String], line: &str, expected: &str) -> Value {
        if line.contains("FORMAT $") {
            self.time_after(before, &line.replace("FORMAT $", "FORMAT JSON"), expected);
            return self.time_after(before, &line.replace("FORMAT $", "FORMAT MAP"), expected);
        }
        let (name, _) = line.split_once(' ').expect("a command and a key");
        self.client.ok("MULTI");
        for line in before
            .iter()
            .map(String::as_str)
            .chain(["CONFIG RESETSTAT"])
        {
            self.client.reply(line);
        }
        self.prepare(line);
        self.client.ok("INFO commandstats");
        let cpu_before = main_thread_cpu(&self.server);
        let mut replies = self.client.reply("EXEC");
        let cpu = main_thread_cpu(&self.server) - cpu_before;
        let (reply, stats) = (replies[before.len() + 1].take(), &replies[before.len() + 2]);
        assert!(
            reply.to_string().contains(expected),
            "{line:.60}: {:.200}",
            reply.to_string()
        );

        let stats = stats.as_str().expect("statistics");
        let own = format!("cmdstat_seckill.{}:calls=1,usec=", name.to_lowercase());
        let (_, rest) = stats.split_once(&own).expect("the command's statistics");
        let (usec, _) = rest.split_once(',').expect("more statistics");
        let by_clock_ms = usec.parse::<f64>().expect("a time") / 1e3;
        // The clock counts the machine's pauses, and the CPU time all the transaction.
        self.note(
            name,
            by_clock_ms.min(cpu.as_secs_f64() * 1e3),
            bytes(&reply),
        );
        reply
    }

    fn note(&mut self, command: &str, ms: f64, bytes: u64) {
        let worst = self.worst.entry(command.into()).or_default();
        if ms > worst.ms {
            (worst.ms, worst.case) = (ms, self.name);
        }
        worst.bytes = worst.bytes.max(bytes);
    }

    /// Lets the timer work until a field of `INFO` has this value.
    fn sweep_until(&mut self, field: &str, value: usize) {
        forget_times(&self.server);
        self.prepare("SWEEP s");
        wait_until("the timer is done", || {
            counter(&self.server, "s", field) == value
        });
        self.note("SWEEP", times_ms(&self.server, "SECKILL.SWEEP")[2], 0);
    }

    /// Sends a batch again until all of it is decided.
    fn buy_all(&mut self, lines: &str, orders: Range<usize>, order: impl Fn(usize) -> String) {
        let mut next = orders.start;
        while next < orders.end {
            let pairs = each(next..orders.end.min(next + 1000), &order);
            let reply = self.time(&format!("MBUY s {lines} ORDERS {pairs}"), "OK");
            let answers = reply.as_array().expect("answers");
            assert!(answers.iter().all(|it| it == "OK" || it == "TRYAGAIN"));
            next += answers.iter().filter(|it| *it == "OK").count();
        }
    }

    /// Reads the start of the log, and then trims that.
    fn read_and_trim(&mut self) {
        let mut cursor = "0".to_owned();
        for _ in 0..50 {
            let page = self.time(&format!("EVENTS s {cursor} COUNT 1000 FORMAT $"), "cursor");
            cursor = page["cursor"].as_str().expect("a cursor").into();
        }
        self.time("SCAN s 0 COUNT 1000 FORMAT $", "cursor");
        self.time(
            &format!("SCAN s 0 ITEM {} STATE waiting", long(0)),
            "cursor",
        );
        self.time("ORDERS s COUNT 1000 FORMAT $", "");
        while self.time(&format!("TRIM s {cursor} BEFORE {FUTURE}"), "O") == "MORE" {}
    }
}

/// The size of a reply in RESP, to within a few bytes for each value.
fn bytes(reply: &Value) -> u64 {
    let text = |text: &str| (text.len() + text.len().to_string().len() + 5) as u64;
    match reply {
        Value::String(string) => text(string),
        Value::Array(values) => 7 + values.iter().map(bytes).sum::<u64>(),
        Value::Object(map) => 5 + map.iter().map(|(k, v)| text(k) + bytes(v)).sum::<u64>(),
        other => other.to_string().len() as u64 + 3,
    }
}

fn each(numbers: Range<usize>, words: impl Fn(usize) -> String) -> String {
    Vec::from_iter(numbers.map(words)).join(" ")
}

/// As long as a name can be, and twice that in JSON.
fn long(n: usize) -> String {
    format!("{n:\">256}")
}

pub fn report(size: &Size) {
    let mut worst = BTreeMap::new();
    for (name, build) in cases::ALL {
        build(&mut Case::new(name, &mut worst), size);
    }

    let all = Server::start()
        .client()
        .ok("COMMAND LIST FILTERBY MODULE seckill");
    for name in all.as_array().expect("the commands") {
        let name = &name.as_str().expect("a name")["seckill.".len()..];
        let is_measured = worst.contains_key(&name.to_uppercase());
        assert!(
            is_measured || NOT_MEASURED.contains(&name),
            "{name} has no case"
        );
    }

    let mut rows = Vec::from_iter(worst);
    rows.sort_by(|(_, a), (_, b)| b.ms.total_cmp(&a.ms));
    let light = rows.split_off(rows.len().min(LISTED_MAX));
    let kib = |bytes: u64| grouped(bytes.div_ceil(1024));
    block("heaviest", || {
        table(
            2,
            &[
                "Command",
                "Slowest with",
                "Longest, ms",
                "Largest reply, KiB",
            ],
        );
        for (command, worst) in rows {
            let cells = [worst.case.into(), rounded(worst.ms), kib(worst.bytes)];
            row(&format!("`{command}`"), cells);
        }
        let bytes = light.iter().map(|(_, worst)| worst.bytes).max();
        let ms = light.first().map_or(0.0, |(_, worst)| worst.ms);
        let cells = [String::new(), rounded(ms), kib(bytes.unwrap_or(0))];
        row(&format!("the other {}", light.len()), cells);
    });
}
