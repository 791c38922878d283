//! The events that are kept, in pages that can be dropped from the front.
//!
//! An event about an order holds no copy of it. When a later event changes the order's body, the
//! old one moves here, under that event, for the sake of those before.

use std::collections::{BTreeMap, VecDeque};

use crate::sale::format::{Logged, OrderEvent};
use crate::sale::store::{Reader, Writer, map_bytes};
use crate::sale::terms::Number;

/// A reader skips no more than this to find its place.
const PAGE_EVENTS: u64 = 512;
const PAGE_BYTES: usize = 4000;

#[derive(Clone, Debug)]
struct Page {
    events_before: u64,
    newest_before: Number,
    bytes: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Journal {
    pages: VecDeque<Page>,
    trimmed: u64,
    end: u64,
    /// The number in the last first event.
    newest: Number,
    past: BTreeMap<(Number, u64), Box<[u8]>>,
    past_bytes: usize,
}

impl Journal {
    pub(super) fn starting_after(trimmed: u64) -> Self {
        Self {
            trimmed,
            end: trimmed,
            ..Self::default()
        }
    }

    /// How many events were dropped.
    #[inline]
    pub fn trimmed(&self) -> u64 {
        self.trimmed
    }

    /// How many events there ever were.
    #[inline]
    pub fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn newest(&self) -> Number {
        self.newest
    }

    /// The kept events after `seq`, each with its own.
    pub fn after(&self, seq: u64) -> impl Iterator<Item = (u64, Logged<'_>)> {
        let seq = seq.max(self.trimmed);
        let first = self.pages.partition_point(|page| page.events_before <= seq);
        let events = self
            .pages
            .range(first.saturating_sub(1)..)
            .flat_map(|page| {
                let (mut newest, mut input) = (page.newest_before, Reader::new(&page.bytes));
                let events = std::iter::from_fn(move || Logged::read(&mut newest, &mut input));
                (page.events_before + 1..).zip(events)
            });
        events.skip_while(move |&(own, _)| own <= seq)
    }

    /// The body that an order had just after an event, if a later one has changed it.
    #[inline]
    pub fn body_after(&self, number: Number, seq: u64) -> Option<&[u8]> {
        let mut later = self.past.range((number, seq + 1)..=(number, u64::MAX));
        later.next().map(|(_, body)| &body[..])
    }

    /// The body that an event replaced.
    #[inline]
    pub fn body_before(&self, number: Number, seq: u64) -> Option<&[u8]> {
        self.past.get(&(number, seq)).map(|body| &body[..])
    }

    pub(super) fn past(&self) -> impl ExactSizeIterator<Item = (Number, u64, &[u8])> {
        self.past
            .iter()
            .map(|(&(number, seq), body)| (number, seq, &body[..]))
    }

    #[inline(always)]
    pub(super) fn log_order(&mut self, event: &OrderEvent) {
        self.log(
            #[inline(always)]
            |newest, out| event.write(newest, out),
        );
    }

    /// `write` adds one event.
    #[inline(always)]
    pub(super) fn log(&mut self, write: impl FnOnce(&mut Number, &mut Writer)) {
        let end = self.end;
        let has_room = |page: &&mut Page| {
            end - page.events_before < PAGE_EVENTS && page.bytes.len() < PAGE_BYTES
        };
        let page = match self.pages.back_mut().filter(has_room) {
            Some(page) => page,
            None => Self::turn(&mut self.pages, end, self.newest),
        };
        write(&mut self.newest, &mut Writer(&mut page.bytes));
        self.end += 1;
    }

    #[cold]
    fn turn(pages: &mut VecDeque<Page>, events_before: u64, newest_before: Number) -> &mut Page {
        let mut bytes = Vec::new();
        match pages.back_mut() {
            Some(full) => {
                bytes.reserve_exact(full.bytes.len());
                full.bytes.shrink_to_fit();
            }
            None => pages.reserve_exact(1),
        }
        pages.push_back(Page {
            events_before,
            newest_before,
            bytes,
        });
        pages.back_mut().expect("a page was just added")
    }

    /// Keeps the body that event `seq` replaces.
    pub(super) fn keep_past(&mut self, number: Number, seq: u64, body: &[u8]) {
        self.past_bytes += body.len().next_multiple_of(8);
        self.past.insert((number, seq), body.into());
    }

    pub(super) fn drop_past(&mut self, number: Number, seq: u64) {
        if let Some(body) = self.past.remove(&(number, seq)) {
            self.past_bytes -= body.len().next_multiple_of(8);
        }
    }

    pub(super) fn trim_to(&mut self, seq: u64) {
        self.trimmed = seq;
        let end_of_first =
            |pages: &VecDeque<Page>| pages.get(1).map_or(self.end, |next| next.events_before);
        while !self.pages.is_empty() && end_of_first(&self.pages) <= seq {
            self.pages.pop_front();
        }
        if self.pages.len() * 4 < self.pages.capacity() {
            self.pages.shrink_to(self.pages.len() * 2);
        }
    }

    #[cfg(test)]
    pub(super) fn skip(&mut self, events: u64) {
        self.end += events;
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let bytes: usize = self.pages.iter().map(|page| page.bytes.capacity()).sum();
        bytes + self.pages.capacity() * size_of::<Page>() + map_bytes(&self.past) + self.past_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(events: u64, bytes_each: usize) -> Journal {
        let mut journal = Journal::default();
        (0..events).for_each(|_| journal.log(|_, out| out.0.extend(vec![0; bytes_each])));
        journal
    }

    #[test]
    fn a_page_ends_at_its_count_or_its_size() {
        let starts = |it: Journal| Vec::from_iter(it.pages.iter().map(|page| page.events_before));
        assert_eq!(starts(filled(1100, 1)), [0, 512, 1024]);
        assert_eq!(starts(filled(100, 100)), [0, 40, 80]);
    }

    #[test]
    fn trimming_gives_back_pages_and_then_the_room_for_them() {
        let mut journal = filled(64, PAGE_BYTES);
        for (trimmed, pages, room) in [(48, 16, 64), (49, 15, 30), (64, 0, 0)] {
            journal.trim_to(trimmed);
            assert_eq!(
                (journal.pages.len(), journal.pages.capacity()),
                (pages, room)
            );
        }
    }
}
