//! A whole sale as bounded chunks, for RDB files, `DUMP` and rewritten AOFs.
//!
//! ```text
//! chunk    format:1 tip status:1 record* crc32:4
//! status   0 more chunks follow; on the last: 1 whole, 2 damaged, 3 still being loaded
//! ```
//!
//! The checksum is the CRC-32 (IEEE) of all that comes before it in the chunk. Nothing but the log
//! is stored: loading replays it, which checks every invariant and rebuilds every index.

use super::change::{read_header, write_header};
use super::history::Tip;
use super::read::records;
use super::record::Record;
use super::store::Position;
use super::wire::{Reader, Writer};
use super::{Corrupt, Health, Sale, Tally};

const MORE: u8 = 0;
const WHOLE: u8 = 1;
const DAMAGED: u8 = 2;
const PARTIAL: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    More,
    Done,
}

impl Sale {
    /// Gives each chunk in turn: at least one, each a little over 64 KiB at most.
    pub fn save(&self, mut emit: impl FnMut(&[u8])) {
        let mut runs = self.book.log.runs_from(Position::default()).peekable();
        let (mut chunk, mut tip) = (Vec::new(), Tip::default());
        loop {
            let run = runs.next().unwrap_or_default();
            let status = match (runs.peek(), self.health) {
                (Some(_), _) => MORE,
                (None, Health::Whole) => WHOLE,
                (None, Health::Damaged) => DAMAGED,
                (None, Health::Partial) => PARTIAL,
            };
            chunk.clear();
            write_header(tip, &mut Writer(&mut chunk));
            chunk.push(status);
            chunk.extend_from_slice(run);
            chunk.extend(crc32fast::hash(&chunk).to_le_bytes());
            emit(&chunk);
            if status != MORE {
                return;
            }
            records(run).for_each(|record| match record {
                Record::Epoch(id) => tip.epoch = id,
                _ => tip.events += 1,
            });
        }
    }

    /// Takes the next chunk into a sale that began as the default. Until the last has come, and for
    /// good after an error, the sale is damaged: the start of a log would sell its later orders again.
    pub fn load(&mut self, chunk: &[u8]) -> Result<Progress, Corrupt> {
        if self.health == Health::Damaged {
            return Err(Corrupt::AlreadyDamaged);
        }
        self.mark_damaged();
        let (body, checksum) = chunk.split_last_chunk().ok_or(Corrupt::Malformed)?;
        let mut input = Reader::new(body);
        let tip = read_header(&mut input)?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return Err(Corrupt::Checksum);
        }
        let status = input.byte().ok_or(Corrupt::Malformed)?;
        self.replay(tip, input, &mut Tally::default())?;
        self.health = match status {
            MORE | PARTIAL => Health::Partial,
            WHOLE => self.check_exists().map(|()| Health::Whole)?,
            DAMAGED => Health::Damaged,
            _ => return Err(Corrupt::Malformed),
        };
        Ok(if status == MORE {
            Progress::More
        } else {
            Progress::Done
        })
    }
}
