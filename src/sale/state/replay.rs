//! Taking in records that were decided elsewhere.

use super::ids::order_hash;
use super::sale::{OwnEpoch, Sale};
use crate::sale::format::{Tip, names_in, read_header, read_record};
use crate::sale::store::Reader;
use crate::sale::terms::{Corrupt, Hashed, Name, Record, Tally};

/// A new order's user and id.
pub(super) type Names<'a> = (Hashed<'a>, Option<Hashed<'a>>);

impl Sale {
    /// Applies an effect from the primary or the AOF. If that fails, the sale is damaged.
    pub fn apply_effect(&mut self, effect: &[u8], tally: &mut Tally) -> Result<(), Corrupt> {
        if self.is_damaged() {
            self.mark_damaged();
            return Err(Corrupt::AlreadyDamaged);
        }
        let mut input = Reader::new(effect);
        let result = read_header(&mut input).and_then(|(_, tip)| self.replay(tip, input, tally));
        (result.and_then(|()| self.check_exists())).inspect_err(|_| self.mark_damaged())
    }

    pub(super) fn check_exists(&self) -> Result<(), Corrupt> {
        (self.version > 0).then_some(()).ok_or(Corrupt::Malformed)
    }

    pub(super) fn replay(
        &mut self,
        tip: Tip,
        mut input: Reader,
        tally: &mut Tally,
    ) -> Result<(), Corrupt> {
        if tip != self.tip() {
            let (has, needs) = (self.event_count(), tip.events);
            return Err(Corrupt::Gap { has, needs });
        }
        self.own_epoch = OwnEpoch(None);
        let mut ahead = self.look_ahead(input.rest());
        while !input.rest().is_empty() {
            let (record, bytes) = input.span(read_record).ok_or(Corrupt::Malformed)?;
            let names = std::mem::replace(&mut ahead, self.look_ahead(input.rest()));
            let is_admitted = match (&record, names) {
                (Record::New(body), Some((user, id))) => {
                    let lookup = self.look_up_user(user);
                    let hash = id.map(|id| id.hash).or_else(|| order_hash(body));
                    let order = self.next_order(*body);
                    (self.admits_new(&order, lookup, id))
                        .then(|| self.apply_new(&order, bytes, lookup, hash, tally))
                        .is_some()
                }
                _ => (self.admits(&record))
                    .then(|| self.apply(&record, bytes, tally))
                    .is_some(),
            };
            if !is_admitted {
                return Err(Corrupt::Impossible {
                    seq: self.event_count() + 1,
                });
            }
        }
        Ok(())
    }

    /// If a body comes next, hashes its names and starts fetching their slots, which then arrive
    /// while the order before it is taken in.
    #[inline]
    pub(super) fn look_ahead<'a>(&self, bytes: &'a [u8]) -> Option<Names<'a>> {
        let (user, id) = names_in(bytes)?;
        let (user, id) = (user.hashed(), id.map(Name::hashed));
        self.prefetch(user, id);
        Some((user, id))
    }
}
