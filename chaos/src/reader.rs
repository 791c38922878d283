//! A consumer of `EVENTS` that runs through every fault, as an order worker would.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;

use serde_json::Value;

use crate::link::{IMPATIENCE, Link};
use crate::{Directory, SALES, Sale, sleep_ms, text, wait_until};

/// One sale's log as the reader has it.
pub struct Transcript {
    sale: Sale,
    needs_primary: bool,
    pub cursor: String,
    /// Nil for those that were trimmed before it came to them.
    pub events: Vec<Value>,
    /// Those that it had read, and was told to go back over.
    pub retracted: Vec<Value>,
    /// How often it was told `DIVERGED`.
    pub divergences: u64,
}

impl Transcript {
    pub fn new(sale: Sale) -> Self {
        Self {
            sale,
            needs_primary: true,
            cursor: "0".to_owned(),
            events: Vec::new(),
            retracted: Vec::new(),
            divergences: 0,
        }
    }

    /// Reads a page, and says whether it was the empty one at the end.
    fn advance(&mut self, link: &mut Link, options: &str) -> bool {
        let command = format!(
            "SECKILL.EVENTS {} {} COUNT 1000 FORMAT JSON {options}",
            self.sale.key, self.cursor
        );
        // A replica vouches for no event.
        let commands = ["ROLE".to_owned(), command];
        let commands = &commands[usize::from(!self.needs_primary)..];
        let mut attempt = |is_first| link.attempt(self.sale.key, commands, is_first).ok();
        let answers = attempt(true).or_else(|| attempt(false));
        match answers.and_then(|mut answers| answers.pop()) {
            Some(Ok(page)) => {
                let mut page = crate::details(page);
                let Value::Array(events) = page["events"].take() else {
                    return false;
                };
                self.cursor = text(&page["cursor"]).to_owned();
                let at_end = events.is_empty();
                self.events.extend(events);
                return at_end;
            }
            Some(Err(error)) => self.resume(&error),
            None => {}
        }
        false
    }

    fn resume(&mut self, error: &str) {
        let words: Vec<_> = error.split(' ').collect();
        let [code @ ("DIVERGED" | "TRIMMED"), seq, cursor] = words[..] else {
            panic!("EVENTS on {}: {error}", self.sale.key);
        };
        let seq = seq.parse().expect("the error gives a seq");
        if code == "DIVERGED" {
            self.retracted.extend(self.events.drain(seq..));
            self.divergences += 1;
        } else {
            self.events.resize(seq, Value::Null);
        }
        self.cursor = cursor.to_owned();
    }

    pub fn read_to_end(&mut self, port: u16) {
        let mut link = Link::new(&Directory::of_one(port));
        self.needs_primary = false;
        wait_until("the log is read", || {
            (0..100).any(|_| self.advance(&mut link, ""))
        });
    }
}

pub struct Reader {
    leaving: Arc<AtomicBool>,
    rounds: Arc<AtomicU64>,
    thread: Option<JoinHandle<Vec<Transcript>>>,
}

impl Reader {
    /// It waits for the first sale's news in `EVENTS ... BLOCK`.
    pub fn follow(directory: &Arc<Directory>) -> Self {
        let (leaving, rounds) = (Arc::<AtomicBool>::default(), Arc::<AtomicU64>::default());
        let (told, counted) = (leaving.clone(), rounds.clone());
        let mut link = Link::new(directory);
        // A deposed primary takes two seconds to say `UNSURE`, for each sale in each round.
        link.timeout = IMPATIENCE;
        let thread = std::thread::spawn(move || {
            let mut transcripts = Vec::from(SALES.map(Transcript::new));
            while !told.load(Relaxed) {
                for transcript in &mut transcripts {
                    transcript.advance(&mut link, "");
                }
                transcripts[0].advance(&mut link, "BLOCK 50");
                counted.fetch_add(1, Relaxed);
                sleep_ms(50);
            }
            transcripts
        });
        Self {
            leaving,
            rounds,
            thread: Some(thread),
        }
    }

    /// Waits until it has asked for every sale's news at least once more.
    pub fn wait_for_a_round(&self) {
        let goal = self.rounds.load(Relaxed) + 2;
        wait_until("the reader has gone round", || {
            self.rounds.load(Relaxed) >= goal
        });
    }

    /// In the order of [`SALES`].
    pub fn stop(&mut self) -> Vec<Transcript> {
        self.join().expect("the reader met no unexpected error")
    }

    fn join(&mut self) -> Option<Vec<Transcript>> {
        self.leaving.store(true, Relaxed);
        self.thread.take()?.join().ok()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.join();
    }
}
