//! Rows of bytes under ascending 64-bit numbers, in segments. A segment costs what its rows do, so
//! a few rows that outlive their neighbours pin nothing.

use std::collections::VecDeque;

use super::bytes::{Reader, Writer};

const WORDS: usize = 8;
const SEGMENT_ROWS: u64 = WORDS as u64 * 64;

#[derive(Clone, Debug, Default)]
struct Segment {
    /// A bit for each number that has a row.
    present: [u64; WORDS],
    /// Where each of those rows starts in `bytes`, with its length.
    starts: Vec<u32>,
    bytes: Vec<u8>,
    /// The part of `bytes` that no row uses any more.
    waste: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Under their keys, ascending.
    sealed: VecDeque<(u64, Box<Segment>)>,
    /// The segment that new rows go to, which is reached without a search.
    open: Segment,
    open_key: u64,
    len: usize,
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<&[u8]> {
        let segment = match number / SEGMENT_ROWS {
            key if key == self.open_key => &self.open,
            key => &self.sealed[self.place_of(key).ok()?].1,
        };
        Some(segment.row(segment.slot(number)?))
    }

    /// The highest number of the last segment that lies before this number's.
    pub fn reach_below(&self, number: u64) -> Option<u64> {
        let (Ok(at) | Err(at)) = self.place_of(number / SEGMENT_ROWS);
        let (key, _) = self.sealed.get(at.checked_sub(1)?)?;
        Some((key + 1) * SEGMENT_ROWS - 1)
    }

    /// The start of a row that is there, to be changed in place.
    pub fn head_mut<const N: usize>(&mut self, number: u64) -> &mut [u8; N] {
        let (segment, slot) = self.locate(number);
        let start = segment.starts[slot] as usize;
        let mut row = Reader::new(&segment.bytes[start..]);
        let length_bytes = row.span(Reader::varint).map_or(0, |(_, bytes)| bytes.len());
        let head = segment.bytes[start + length_bytes..].first_chunk_mut();
        head.expect("every row has a head")
    }

    /// Adds a row, given in two pieces, under a number above all before it.
    #[inline(always)]
    pub fn push<const N: usize>(&mut self, number: u64, head: [u8; N], tail: &[u8]) {
        if number / SEGMENT_ROWS != self.open_key {
            self.seal(number / SEGMENT_ROWS);
        }
        let (word, bit) = bit_of(number);
        self.open.present[word] |= bit;
        let start = self.open.write(head, tail);
        self.open.starts.push(start);
        self.len += 1;
    }

    pub fn replace<const N: usize>(&mut self, number: u64, head: [u8; N], tail: &[u8]) {
        let (segment, slot) = self.locate(number);
        segment.waste += segment.row(slot).len();
        let needed = N + tail.len() + size_of::<u32>();
        if segment.bytes.capacity() - segment.bytes.len() < needed {
            // Doubling would waste half of every old segment that has one changed row.
            let spare = segment.bytes.len() / 8;
            segment.bytes.reserve_exact(needed + spare);
        }
        segment.starts[slot] = segment.write(head, tail);
        segment.compact_if_wasteful();
    }

    pub fn remove(&mut self, number: u64) {
        let (segment, slot) = self.locate(number);
        let (word, bit) = bit_of(number);
        segment.waste += segment.row(slot).len();
        segment.present[word] &= !bit;
        segment.starts.remove(slot);
        segment.compact_if_wasteful();
        if segment.starts.is_empty()
            && let Ok(at) = self.place_of(number / SEGMENT_ROWS)
        {
            self.sealed.remove(at);
            if self.sealed.len() * 4 < self.sealed.capacity() {
                self.sealed.shrink_to(self.sealed.len() * 2);
            }
        }
        self.len -= 1;
    }

    /// The rows from a number on, ascending.
    pub fn rows_from(&self, first: u64) -> impl Iterator<Item = (u64, &[u8])> {
        let (Ok(at) | Err(at)) = self.place_of(first / SEGMENT_ROWS);
        self.segments_from(at)
            .flat_map(move |(key, segment)| segment.rows(key, first))
    }

    /// The rows descending, without the highest `skipped`.
    pub fn rows_back(&self, mut skipped: usize) -> impl Iterator<Item = (u64, &[u8])> {
        self.segments_from(0).rev().flat_map(move |(key, segment)| {
            let wanted = segment.starts.len().saturating_sub(skipped);
            skipped = skipped.saturating_sub(segment.starts.len());
            let rows: Vec<_> = segment.rows(key, 0).take(wanted).collect();
            rows.into_iter().rev()
        })
    }

    pub fn heap_bytes(&self) -> usize {
        let rows = self.segments_from(0).map(|(_, segment)| {
            segment.bytes.capacity() + segment.starts.capacity() * size_of::<u32>()
        });
        let sealed = self.sealed.len() * size_of::<Segment>();
        self.sealed.capacity() * size_of::<(u64, Box<Segment>)>() + sealed + rows.sum::<usize>()
    }

    fn segments_from(&self, at: usize) -> impl DoubleEndedIterator<Item = (u64, &Segment)> {
        let sealed = self
            .sealed
            .range(at..)
            .map(|(key, segment)| (*key, &**segment));
        sealed.chain([(self.open_key, &self.open)])
    }

    /// Where a sealed segment is or would be. Only old ones have gaps between them, so counting back
    /// from the open one nearly always finds it.
    #[inline]
    fn place_of(&self, key: u64) -> Result<usize, usize> {
        let guess =
            (self.sealed.len() as u64).wrapping_sub(self.open_key.wrapping_sub(key)) as usize;
        match self.sealed.get(guess) {
            Some(sealed) if sealed.0 == key => Ok(guess),
            _ => self.sealed.binary_search_by_key(&key, |sealed| sealed.0),
        }
    }

    fn locate(&mut self, number: u64) -> (&mut Segment, usize) {
        let segment = match number / SEGMENT_ROWS {
            key if key == self.open_key => Some(&mut self.open),
            key => self.place_of(key).ok().map(|at| &mut *self.sealed[at].1),
        };
        let found = segment.and_then(|segment| segment.slot(number).map(|slot| (segment, slot)));
        found.expect("the row is in the table")
    }

    /// Copies the open segment at its exact size, and keeps its buffers for the next.
    #[cold]
    fn seal(&mut self, next_key: u64) {
        if !self.open.starts.is_empty() {
            self.sealed
                .push_back((self.open_key, Box::new(self.open.clone())));
        }
        self.open.starts.clear();
        self.open.bytes.clear();
        (self.open.present, self.open.waste, self.open_key) = ([0; WORDS], 0, next_key);
    }
}

fn bit_of(number: u64) -> (usize, u64) {
    ((number % SEGMENT_ROWS / 64) as usize, 1 << (number % 64))
}

impl Segment {
    #[inline]
    fn slot(&self, number: u64) -> Option<usize> {
        let (word, bit) = bit_of(number);
        (self.present[word] & bit != 0).then(|| self.rows_before(number))
    }

    #[inline]
    fn rows_before(&self, number: u64) -> usize {
        if self.starts.len() == SEGMENT_ROWS as usize {
            return (number % SEGMENT_ROWS) as usize;
        }
        let (word, bit) = bit_of(number);
        let earlier: u32 = self.present[..word].iter().map(|w| w.count_ones()).sum();
        (earlier + (self.present[word] & (bit - 1)).count_ones()) as usize
    }

    #[inline]
    fn row(&self, slot: usize) -> &[u8] {
        let row = Reader::new(&self.bytes[self.starts[slot] as usize..]).bytes();
        row.expect("a row starts with its length")
    }

    fn rows(&self, key: u64, first: u64) -> impl Iterator<Item = (u64, &[u8])> {
        let first = first.max(key * SEGMENT_ROWS);
        let is_present = |&number: &u64| {
            let (word, bit) = bit_of(number);
            self.present[word] & bit != 0
        };
        let slots = self.rows_before(first)..self.starts.len();
        let numbers = (first..(key + 1) * SEGMENT_ROWS).filter(is_present);
        numbers.zip(slots).map(|(n, slot)| (n, self.row(slot)))
    }

    #[inline(always)]
    fn write<const N: usize>(&mut self, head: [u8; N], tail: &[u8]) -> u32 {
        let start = self.bytes.len() as u32;
        Writer(&mut self.bytes).varint((N + tail.len()) as u64);
        self.bytes.extend_from_slice(&head);
        self.bytes.extend_from_slice(tail);
        start
    }

    fn compact_if_wasteful(&mut self) {
        if self.waste * 3 < self.bytes.len() {
            return;
        }
        let mut packed = Self {
            present: self.present,
            starts: Vec::with_capacity(self.starts.len()),
            bytes: Vec::with_capacity(self.bytes.len() - self.waste),
            waste: 0,
        };
        for slot in 0..self.starts.len() {
            let start = packed.write([], self.row(slot));
            packed.starts.push(start);
        }
        *self = packed;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn reaches_across_a_gap_in_one_step() {
        let mut table = Table::default();
        let (middle, high) = (1 << 40, 1 << 53);
        for number in [5, middle, high] {
            table.push(number, [0], &[]);
        }
        let reached = [high, high - 1, middle, 700, 5].map(|number| table.reach_below(number));
        let [first, second] = [0, middle].map(|start| Some(start + SEGMENT_ROWS - 1));
        assert_eq!(reached, [second, second, first, first, None]);
    }

    #[test]
    fn agrees_with_a_plain_map_and_gives_memory_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut map) = (Table::default(), BTreeMap::new());
        let mut last = 0;
        for step in 0..30_000 {
            let tail = vec![step as u8; random.usize(..200)];
            let some = map.range(random.u64(..=last)..).next().map(|row| *row.0);
            match (random.u8(..5), some) {
                (0, Some(number)) => {
                    table.remove(number);
                    map.remove(&number);
                }
                (1, Some(number)) => {
                    table.replace(number, [1], &tail);
                    *table.head_mut(number) = [2];
                    map.insert(number, [&[2], &tail[..]].concat());
                }
                _ => {
                    last += if random.u16(..900) == 0 { 2000 } else { 1 };
                    table.push(last, [0], &tail);
                    map.insert(last, [&[0], &tail[..]].concat());
                }
            }
        }
        let rows = |first| map.range(first..).map(|(&n, row)| (n, &row[..]));
        for first in [0, 700, 9000, last, last + 1, last + 600] {
            assert!(table.rows_from(first).eq(rows(first)));
            let skipped = first as usize;
            assert!(table.rows_back(skipped).eq(rows(0).rev().skip(skipped)));
        }
        assert!((0..=last).all(|n| table.get(n) == map.get(&n).map(|row| &row[..])));
        for (index, &number) in map.keys().enumerate() {
            if index % 2000 > 0 {
                table.remove(number);
            }
        }
        assert!(table.heap_bytes() < 8000, "{}", table.heap_bytes());
    }
}
