//! Which keys the timer should look at, and when.
//!
//! A hint is a place and a time, never a pointer: the sale may since have been paid for, deleted or
//! replaced. Every sale with a deadline has a hint at its place that is no later than that deadline.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::sale::UnixMs;

/// A key in a database. `shelf` stays with the data when `SWAPDB` gives it another number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    shelf: i32,
    pub name: Arc<[u8]>,
}

#[derive(Debug, Default)]
pub struct Hints {
    times: BTreeMap<Place, UnixMs>,
    waiting: BTreeSet<(UnixMs, Place)>,
    /// Those whose time has come. They take turns, so one large backlog holds up no other sale.
    due: VecDeque<(UnixMs, Place)>,
    /// Database and shelf, for the databases that have been swapped.
    shelves: BTreeMap<i32, i32>,
}

impl Hints {
    pub fn add(&mut self, db: i32, name: &[u8], time: UnixMs) {
        let place = Place {
            shelf: self.shelf_of(db),
            name: name.into(),
        };
        if let Some(&old) = self.times.get(&place)
            && (old <= time || !self.waiting.remove(&(old, place.clone())))
        {
            // It is soon enough, or due already.
            return;
        }
        self.wait(place, time);
    }

    fn wait(&mut self, place: Place, time: UnixMs) {
        self.times.insert(place.clone(), time);
        self.waiting.insert((time, place));
    }

    /// The next place to look at, with its database. Hand it back to [`Self::settle`].
    pub fn take_due(&mut self, now: UnixMs) -> Option<(i32, Place)> {
        // More come in than go out, so that newcomers get in line however long it is.
        for _ in 0..2 {
            if self.waiting.first().is_some_and(|(time, _)| *time <= now) {
                self.due.extend(self.waiting.pop_first());
            }
        }
        let (_, place) = self.due.pop_front()?;
        let db = self
            .shelves
            .iter()
            .find(|(_, shelf)| **shelf == place.shelf);
        Some((db.map_or(place.shelf, |(db, _)| *db), place))
    }

    /// Takes a place back, with the next deadline that was found there.
    pub fn settle(&mut self, place: Place, deadline: Option<UnixMs>, now: UnixMs) {
        match deadline {
            Some(deadline) if deadline <= now => self.due.push_back((deadline, place)),
            Some(deadline) => self.wait(place, deadline),
            None => drop(self.times.remove(&place)),
        }
    }

    pub fn due_count(&self) -> usize {
        self.due.len()
    }

    pub fn next_waiting(&self) -> Option<UnixMs> {
        self.waiting.first().map(|(time, _)| *time)
    }

    /// The times that have come, one for each place.
    pub fn backlog(&self, now: UnixMs) -> impl Iterator<Item = UnixMs> {
        let waiting = self
            .waiting
            .iter()
            .take_while(move |(time, _)| *time <= now);
        self.due.iter().chain(waiting).map(|(time, _)| *time)
    }

    pub fn swap(&mut self, a: i32, b: i32) {
        let swapped = [(a, self.shelf_of(b)), (b, self.shelf_of(a))];
        self.shelves.extend(swapped);
    }

    fn shelf_of(&self, db: i32) -> i32 {
        self.shelves.get(&db).copied().unwrap_or(db)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visit(hints: &mut Hints, now: u64, found: Option<u64>) -> Option<(i32, Vec<u8>)> {
        let (db, place) = hints.take_due(UnixMs(now))?;
        let name = place.name.to_vec();
        hints.settle(place, found.map(UnixMs), UnixMs(now));
        Some((db, name))
    }

    #[test]
    fn keeps_one_hint_a_place_at_the_earliest_time() {
        let mut hints = Hints::default();
        [30, 10, 20]
            .into_iter()
            .for_each(|time| hints.add(0, b"a", UnixMs(time)));
        assert_eq!(visit(&mut hints, 9, None), None);
        assert_eq!(visit(&mut hints, 10, None), Some((0, b"a".into())));
        assert_eq!(visit(&mut hints, 99, None), None);
        assert!(hints.times.is_empty());
    }

    #[test]
    fn a_backlog_takes_turns_with_later_sales() {
        let mut hints = Hints::default();
        hints.add(0, b"large", UnixMs(1));
        hints.add(0, b"small", UnixMs(5));
        assert_eq!(visit(&mut hints, 2, Some(1)), Some((0, b"large".into())));
        hints.add(0, b"large", UnixMs(0));
        assert_eq!(visit(&mut hints, 5, Some(1)), Some((0, b"large".into())));
        assert_eq!(visit(&mut hints, 5, None), Some((0, b"small".into())));
        assert_eq!(hints.backlog(UnixMs(5)).collect::<Vec<_>>(), [UnixMs(1)]);
    }

    #[test]
    fn hints_follow_their_data_through_swaps() {
        let mut hints = Hints::default();
        hints.add(0, b"a", UnixMs(1));
        hints.swap(0, 1);
        hints.add(0, b"b", UnixMs(2));
        hints.swap(1, 2);
        assert_eq!(visit(&mut hints, 9, None), Some((2, b"a".into())));
        assert_eq!(visit(&mut hints, 9, None), Some((0, b"b".into())));
    }
}
