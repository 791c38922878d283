//! Reads all primaries at once: their `INFO seckill`, and their sales.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::page::{Name, Page};
use crate::redis::link::{Link, Node};
use crate::redis::scan::{self, Found};

/// Among many other keys, the search for sales goes on at the next request.
const SEARCH_MAX: Duration = Duration::from_secs(1);

const UP: Name = ("server_up", "1 if the server and its module answer");
/// The fields with each prefix are one counter, and the rest of their names is this label.
const COUNTERS: [(&str, &str, Name); 3] = [
    ("answers_", "answer", ("answers", "Answers given")),
    (
        "errors_",
        "error",
        ("errors", "Errors for want of replicas"),
    ),
    ("orders_", "type", ("order_events", "Changes of orders")),
];

#[derive(Default)]
pub struct Servers(BTreeMap<Node, Search>);

#[derive(Default)]
struct Search {
    cursor: u64,
    /// The keys that the last whole search found, and those of the present one.
    known: BTreeSet<Vec<u8>>,
    found: BTreeSet<Vec<u8>>,
}

impl Servers {
    pub fn report(&mut self, page: &mut Page, link: &mut Link, glob: &str) -> Vec<Found> {
        // While nobody can name the primaries, the last ones are asked.
        let unknown = || self.0.is_empty().then(|| vec![None]);
        if let Some(nodes) = link.primaries().ok().or_else(unknown) {
            let search = |node: Node| (node.clone(), self.0.remove(&node).unwrap_or_default());
            self.0 = nodes.into_iter().map(search).collect();
        }
        let results = std::thread::scope(|scope| {
            let threads = Vec::from_iter(self.0.iter_mut().map(|(node, search)| {
                let link = link.another(node.clone());
                scope.spawn(move || search.read(link, node, glob))
            }));
            Vec::from_iter(threads.into_iter().map(|thread| thread.join()))
        });
        let mut found = Vec::new();
        for (node, result) in self.0.keys().zip(results) {
            let result = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let server = link.place(node);
            let read = page.unless_failed(&server, result);
            page.gauge(UP, &[("server", &server)], read.is_some().into());
            if let Some((info, sales)) = read {
                report_info(page, &server, &info);
                found.extend(sales);
            }
        }
        found
    }
}

impl Search {
    fn read(&mut self, mut link: Link, node: &Node, glob: &str) -> Result<(String, Vec<Found>)> {
        let info: String = link.query_at(node, redis::cmd("INFO").arg("seckill"))?;
        ensure!(info.contains("seckill_sales:"), "the module is not loaded");
        let started = Instant::now();
        while started.elapsed() < SEARCH_MAX {
            let keys;
            (self.cursor, keys) = scan::page(&mut link, node, glob, self.cursor)?;
            self.found.extend(keys);
            if self.cursor == 0 {
                self.known = std::mem::take(&mut self.found);
                break;
            }
        }
        let keys = Vec::from_iter(self.known.union(&self.found).cloned());
        Ok((info, scan::read(&mut link, &keys)?.0))
    }
}

fn report_info(page: &mut Page, server: &str, info: &str) {
    let numbers = info.lines().filter_map(|line| {
        let (field, value) = line.strip_prefix("seckill_")?.split_once(':')?;
        Some((field, value.parse().ok()?))
    });
    for (field, value) in numbers {
        let server = ("server", server);
        let labelled = COUNTERS
            .iter()
            .find_map(|&(prefix, label, name)| Some((name, (label, field.strip_prefix(prefix)?))));
        let plain = (field, "The field of this name in INFO seckill");
        match labelled {
            Some((name, label)) => page.counter(name, &[server, label], value),
            None if field == "ids_voided" => page.counter(plain, &[server], value),
            None => page.gauge(plain, &[server], value),
        }
    }
}
