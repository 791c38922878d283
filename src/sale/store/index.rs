//! Extendible hashing from a name to 32 bits. The names stay in the log; the caller compares them.
//!
//! The top bits of a hash pick a segment and the low bits a slot. A full segment splits in two by
//! the stored hashes, without reading a record and without touching any other segment.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::num::NonZeroU32;

use lazy_static::lazy_static;

const SLOTS_MIN: usize = 4;
const SLOTS_MAX: usize = 4096;

lazy_static! {
    /// Outsiders choose the names, so the key is secret. No hash is ever stored or shown.
    static ref HASHER: RandomState = RandomState::new();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hash(NonZeroU32);

impl Hash {
    #[inline]
    pub fn of(name: &[u8]) -> Self {
        let mut hasher = HASHER.build_hasher();
        hasher.write(name);
        Self(NonZeroU32::new(hasher.finish() as u32).unwrap_or(NonZeroU32::MIN))
    }

    fn prefix(self, bits: u32) -> usize {
        (u64::from(self.0.get()) << bits >> u32::BITS) as usize
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    hash: Option<Hash>,
    value: u32,
}

#[derive(Clone, Debug)]
struct Segment {
    slots: Box<[Slot]>,
    len: u32,
    /// How many top bits all its hashes share.
    depth: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Index {
    /// From a hash's top `depth` bits to its segment.
    directory: Vec<u32>,
    segments: Vec<Segment>,
    depth: u32,
}

impl Index {
    #[inline]
    pub fn find(&self, hash: Hash, mut is_it: impl FnMut(u32) -> bool) -> Option<u32> {
        let segment = self.segment(hash)?;
        let slot = &segment.slots
            [segment.probe(hash, |slot| slot.hash == Some(hash) && is_it(slot.value))];
        slot.hash.map(|_| slot.value)
    }

    /// Starts fetching a hash's slot, so that the cache miss overlaps other work.
    #[inline]
    pub fn prefetch(&self, hash: Hash) {
        if let Some(segment) = self.segment(hash) {
            branches::prefetch_read_data::<_, 0>(&segment.slots[segment.home(hash)]);
        }
    }

    /// Adds a name that is not there yet.
    pub fn insert(&mut self, hash: Hash, value: u32) {
        if self.segments.is_empty() {
            (self.directory, self.segments) = (vec![0], vec![Segment::new(SLOTS_MIN, 0)]);
        }
        while self.segment_mut(hash).is_full() {
            self.grow(hash);
        }
        self.segment_mut(hash).put(hash, value);
    }

    pub fn replace(&mut self, hash: Hash, old: u32, new: u32) {
        let segment = self.segment_mut(hash);
        let at = segment.probe(hash, |slot| slot.hash == Some(hash) && slot.value == old);
        debug_assert!(segment.slots[at].hash.is_some());
        segment.slots[at].value = new;
    }

    pub fn heap_bytes(&self) -> usize {
        let slots: usize = self
            .segments
            .iter()
            .map(|segment| segment.slots.len())
            .sum();
        slots * size_of::<Slot>()
            + self.segments.capacity() * size_of::<Segment>()
            + self.directory.capacity() * size_of::<u32>()
    }

    #[inline]
    fn segment(&self, hash: Hash) -> Option<&Segment> {
        Some(&self.segments[*self.directory.get(hash.prefix(self.depth))? as usize])
    }

    fn segment_mut(&mut self, hash: Hash) -> &mut Segment {
        &mut self.segments[self.directory[hash.prefix(self.depth)] as usize]
    }

    #[cold]
    fn grow(&mut self, hash: Hash) {
        let full = self.segment_mut(hash);
        if full.slots.len() < SLOTS_MAX {
            let mut larger = Segment::new(full.slots.len() * 2, full.depth);
            full.entries()
                .for_each(|(hash, value)| larger.put(hash, value));
            *full = larger;
            return;
        }

        let depth = full.depth + 1;
        let mut halves = [
            Segment::new(SLOTS_MAX, depth),
            Segment::new(SLOTS_MAX, depth),
        ];
        full.entries()
            .for_each(|(hash, value)| halves[hash.prefix(depth) & 1].put(hash, value));
        let [lower, upper] = halves;
        *full = lower;

        if depth > self.depth {
            self.directory = self
                .directory
                .iter()
                .flat_map(|&segment| [segment; 2])
                .collect();
            self.depth = depth;
        }
        let span = 1 << (self.depth - depth);
        let first = (hash.prefix(depth) | 1) * span;
        self.directory[first..first + span].fill(self.segments.len() as u32);
        self.segments.push(upper);
    }
}

impl Segment {
    fn new(slots: usize, depth: u32) -> Self {
        Self {
            slots: vec![Slot::default(); slots].into(),
            len: 0,
            depth,
        }
    }

    /// Three quarters: past that, looking for a name that is absent gets slow.
    fn is_full(&self) -> bool {
        self.len as usize * 4 >= self.slots.len() * 3
    }

    fn home(&self, hash: Hash) -> usize {
        hash.0.get() as usize & (self.slots.len() - 1)
    }

    /// The first slot from the hash's own on that is wanted or empty.
    #[inline]
    fn probe(&self, hash: Hash, mut wanted: impl FnMut(&Slot) -> bool) -> usize {
        let mask = self.slots.len() - 1;
        let mut at = self.home(hash);
        while self.slots[at].hash.is_some() && !wanted(&self.slots[at]) {
            at = (at + 1) & mask;
        }
        at
    }

    fn put(&mut self, hash: Hash, value: u32) {
        self.slots[self.probe(hash, |_| false)] = Slot {
            hash: Some(hash),
            value,
        };
        self.len += 1;
    }

    fn entries(&self) -> impl Iterator<Item = (Hash, u32)> {
        self.slots
            .iter()
            .filter_map(|slot| Some((slot.hash?, slot.value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_value_through_many_splits() {
        let hash = |value: u32| Hash::of(&value.to_le_bytes());
        let mut index = Index::default();
        for value in 0..100_000 {
            assert_eq!(index.find(hash(value), |found| found == value), None);
            index.insert(hash(value), value);
        }
        assert!(index.segments.len() >= 32);
        for value in 0..100_000 {
            assert_eq!(index.find(hash(value), |found| found == value), Some(value));
        }
    }

    #[test]
    fn tells_apart_names_with_one_hash() {
        let hash = Hash::of(b"shared");
        let mut index = Index::default();
        (0..10).for_each(|value| index.insert(hash, value));
        index.replace(hash, 7, 70);
        let found = |wanted| index.find(hash, |value| value == wanted);
        assert_eq!(
            [found(6), found(7), found(70), found(8)],
            [Some(6), None, Some(70), Some(8)]
        );
    }
}
