//! A consumer of `EVENTS` that keeps its cursor whatever happens to the sale.

use serde_json::Value;

use crate::model::Event;
use crate::node::{Node, is_page_of};
use crate::tally::{COMMANDS, note};

#[derive(Clone)]
pub struct Reader {
    cursor: String,
    seen: Vec<Event>,
}

impl Reader {
    pub fn new() -> Self {
        Self {
            cursor: "0".into(),
            seen: Vec::new(),
        }
    }

    /// The cursor and the events before it, unless the sale has lost some of those.
    pub fn cursor(&self, node: &Node, key: &str) -> Option<(&str, usize)> {
        let shared = self.shared_with(node.model.log(key));
        (shared == self.seen.len()).then_some((&self.cursor, shared))
    }

    pub fn has_seen_all(&self, node: &Node, key: &str) -> bool {
        let seen = self.cursor(node, key).map(|(_, seen)| seen);
        seen == Some(node.model.log(key).len())
    }

    fn shared_with(&self, log: &[Event]) -> usize {
        let mut pairs = self.seen.iter().zip(log);
        let last = pairs.rposition(|(a, b)| Event::ptr_eq(a, b));
        last.map_or(0, |last| last + 1)
    }

    /// Reads to the end of the log, going back first if history was lost.
    pub fn catch_up(&mut self, node: &mut Node, key: &str) {
        while self.read(node, key, 1000) != "no events" {}
    }

    /// Reads one page, requires it to be what the model's log says, and tells what came of it.
    pub fn read(&mut self, node: &mut Node, key: &str, count: usize) -> &'static str {
        let log = node.model.log(key);
        let trimmed = node.model.sales.get(key).map_or(0, |sale| sale.trimmed);
        let shared = self.shared_with(log);
        let args = [
            "SECKILL.EVENTS",
            key,
            &self.cursor,
            "COUNT",
            &count.to_string(),
        ];
        let reply = node.module.call(&args);
        note(COMMANDS);
        let context = format!(
            "{} after {} events, of which the log of {} has {shared}, with {trimmed} trimmed",
            args.join(" "),
            self.seen.len(),
            log.len(),
        );
        match reply {
            Ok(Value::Null) if log.is_empty() && self.cursor == "0" => "no events",
            Err(error) if shared == self.seen.len() && shared < trimmed => {
                let cursor = error.strip_prefix(&format!("TRIMMED {trimmed} "));
                self.cursor =
                    (cursor.unwrap_or_else(|| panic!("{context}\nmodule: {error}"))).into();
                self.seen = log[..trimmed].to_vec();
                "TRIMMED"
            }
            Ok(page) if shared == self.seen.len() && shared >= trimmed => {
                self.take(&page, log, count, &context)
            }
            Err(error) if shared < self.seen.len() => {
                // A replica cannot always tell a history that was lost from one still to come.
                let is_behind = node.module.is_replica && shared == log.len() && shared > 0;
                let is_vague = self.is_vague_about(shared);
                let may_go_back_to = |n: usize| n == shared && !is_behind || is_vague && n < shared;
                match error.split(' ').collect::<Vec<_>>()[..] {
                    ["TRYAGAIN", ..] if node.module.is_replica => "TRYAGAIN",
                    ["DIVERGED", n, cursor] if n.parse().is_ok_and(may_go_back_to) => {
                        self.seen.truncate(n.parse().expect("a number"));
                        self.cursor = cursor.into();
                        if n == "0" { "DIVERGED 0" } else { "DIVERGED n" }
                    }
                    _ => panic!("{context}\nmodule: {error}"),
                }
            }
            reply => panic!("{context}\nmodule: {reply:?}"),
        }
    }

    /// A cursor names five epochs besides the first. If a server lacks all five, `n` may be too low.
    fn is_vague_about(&self, shared: usize) -> bool {
        let fifth = self
            .cursor
            .split('.')
            .nth(4)
            .and_then(|it| it.split_once('-'));
        fifth.is_some_and(|(_, end)| end.parse().is_ok_and(|end| shared < end))
    }

    fn take(&mut self, page: &Value, log: &[Event], count: usize, context: &str) -> &'static str {
        let events = page["events"].as_array().expect("a list of events");
        let due = || log[self.seen.len()..].iter().take(count);
        for (event, predicted) in events.iter().zip(due()) {
            let same = *event == **predicted;
            assert!(same, "{context}\nmodule: {event}\nmodel:  {predicted}");
        }
        let is_whole = is_page_of(events, due().map(Event::as_ref));
        assert!(is_whole, "{context}\nmodule: {} events", events.len());

        let taken: Vec<_> = due().take(events.len()).cloned().collect();
        self.seen.extend(taken);
        self.cursor = page["cursor"].as_str().expect("a cursor").into();
        let fits = self.cursor.is_ascii() && self.cursor.len() <= 191;
        assert!(
            fits,
            "a cursor must fit a short SQL column: {}",
            self.cursor
        );
        if events.is_empty() {
            "no events"
        } else {
            "events"
        }
    }
}
