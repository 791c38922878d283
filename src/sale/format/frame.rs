//! What goes around records and entries.
//!
//! ```text
//! header   format:1 epoch:8 events:varint
//! effect   header record*
//! chunk    header (condition << 1 | is_last):1 entries_before:varint entry* crc32:4
//! ```
//!
//! An effect's header names the history that it continues, and a chunk's the one that its snapshot
//! ends with. The checksum is the CRC-32 (IEEE) of all that comes before it in the chunk.

use super::cursor::Tip;
use crate::sale::limits::{CHUNK_BYTES, SPARE_BYTES_MAX};
use crate::sale::store::{Reader, Writer};
use crate::sale::terms::{Corrupt, Tally};

/// The version of snapshots. A new one must go on reading all the old.
pub const FORMAT_VERSION: u8 = 3;
/// Effects have only gained tags and flags since this format, and a reader refuses those that it does
/// not know. So in an upgrade the old primary can follow its successor, and vouch for what it has.
const EFFECT_FORMAT: u8 = 2;

/// What one write tells replicas and the AOF. Kept from one command to the next, so that writing
/// one allocates nothing.
#[derive(Debug, Default)]
pub struct Effect {
    bytes: Vec<u8>,
    pub tally: Tally,
    /// Whether the caller may act on the answer as final, so that the sale must never go back on it.
    pub vouches: bool,
}

impl Effect {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.vouches = false;
        self.bytes.clear();
        self.bytes.shrink_to(SPARE_BYTES_MAX);
        if !self.tally.is_empty() {
            self.tally = Tally::default();
        }
    }

    /// Empty if there is nothing to replicate.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub(in crate::sale) fn begin(&mut self, tip: Tip) {
        if self.bytes.is_empty() {
            write_header(EFFECT_FORMAT, tip, &mut Writer(&mut self.bytes));
        }
    }

    /// Adds a record, and gives its bytes.
    #[inline(always)]
    pub(in crate::sale) fn add(&mut self, write: impl FnOnce(&mut Writer)) -> (&[u8], &mut Tally) {
        let start = self.bytes.len();
        write(&mut Writer(&mut self.bytes));
        (&self.bytes[start..], &mut self.tally)
    }
}

#[inline(always)]
fn write_header(format: u8, tip: Tip, out: &mut Writer) {
    out.byte(format);
    out.fixed::<8>(tip.epoch);
    out.varint(tip.events);
}

/// Gives the format too.
pub fn read_header(input: &mut Reader) -> Result<(u8, Tip), Corrupt> {
    let format = input.byte().ok_or(Corrupt::Malformed)?;
    if !(1..=FORMAT_VERSION).contains(&format) {
        return Err(Corrupt::UnknownFormat(format));
    }
    let (epoch, events) = (input.fixed::<8>().zip(input.varint())).ok_or(Corrupt::Malformed)?;
    Ok((format, Tip { epoch, events }))
}

/// Checks a chunk of any format, and gives its format, its tip and what lies before its checksum.
pub fn unseal(chunk: &[u8]) -> Result<(u8, Tip, Reader<'_>), Corrupt> {
    let (sealed, checksum) = chunk.split_last_chunk().ok_or(Corrupt::Malformed)?;
    let mut input = Reader::new(sealed);
    let (format, tip) = read_header(&mut input)?;
    if crc32fast::hash(sealed) != u32::from_le_bytes(*checksum) {
        return Err(Corrupt::Checksum);
    }
    Ok((format, tip, input))
}

/// How a sale stood when it was saved. The values are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Whole = 0,
    Damaged = 1,
    /// It was itself still being loaded, and the rest of its chunks may follow.
    Partial = 2,
}

#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub condition: Condition,
    pub is_last: bool,
    pub entries_before: u64,
}

impl Chunk {
    pub fn read(input: &mut Reader) -> Option<Self> {
        let status = input.byte()?;
        let conditions = [Condition::Whole, Condition::Damaged, Condition::Partial];
        Some(Self {
            condition: *conditions.get(usize::from(status >> 1))?,
            is_last: status & 1 != 0,
            entries_before: input.varint()?,
        })
    }
}

/// Gathers entries into chunks. Where a chunk ends depends on the entries alone, so equal sales
/// give equal snapshots.
pub struct Chunker<F> {
    emit: F,
    tip: Tip,
    next: Chunk,
    entries: u64,
    bytes: Vec<u8>,
}

impl<F: FnMut(&[u8])> Chunker<F> {
    pub fn new(tip: Tip, condition: Condition, emit: F) -> Self {
        Self {
            emit,
            tip,
            next: Chunk {
                condition,
                is_last: false,
                entries_before: 0,
            },
            entries: 0,
            bytes: Vec::new(),
        }
    }

    pub fn add(&mut self, write: impl FnOnce(&mut Writer)) {
        if self.bytes.len() >= CHUNK_BYTES {
            self.flush();
        }
        write(&mut Writer(&mut self.bytes));
        self.entries += 1;
    }

    pub fn finish(mut self) {
        self.next.is_last = true;
        self.flush();
    }

    fn flush(&mut self) {
        let mut chunk = Vec::with_capacity(self.bytes.len() + 64);
        let out = &mut Writer(&mut chunk);
        write_header(FORMAT_VERSION, self.tip, out);
        out.byte((self.next.condition as u8) << 1 | u8::from(self.next.is_last));
        out.varint(self.next.entries_before);
        chunk.append(&mut self.bytes);
        chunk.extend(crc32fast::hash(&chunk).to_le_bytes());
        (self.emit)(&chunk);
        self.next.entries_before = self.entries;
    }
}
