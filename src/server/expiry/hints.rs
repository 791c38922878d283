//! Which keys the timer should look at, and when.
//!
//! A hint is a location and an agenda, never a pointer: the sale may since have been paid for,
//! deleted or replaced. Every sale with work ahead has a hint that is no later than that work.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::sale::UnixMs;
use crate::server::agenda::Agenda;

/// A key in a database. `shelf` stays with the data when `SWAPDB` gives it another number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    shelf: i32,
    pub name: Arc<[u8]>,
}

#[derive(Debug)]
pub struct Hints {
    /// Each with the time of its next visit.
    agendas: BTreeMap<Location, (Agenda, UnixMs)>,
    waiting: BTreeSet<(UnixMs, Location)>,
    /// Those whose time has come. They take turns, so one large backlog holds up no other sale.
    due: VecDeque<Location>,
    /// Database and shelf, for the databases that have been swapped.
    shelves: BTreeMap<i32, i32>,
    wait_ms_max: u64,
}

impl Hints {
    pub const fn new(wait_ms_max: u64) -> Self {
        Self {
            agendas: BTreeMap::new(),
            waiting: BTreeSet::new(),
            due: VecDeque::new(),
            shelves: BTreeMap::new(),
            wait_ms_max,
        }
    }

    pub fn add(&mut self, db: i32, name: &[u8], mut agenda: Agenda, now: UnixMs) {
        let location = Location {
            shelf: self.shelf_of(db),
            name: name.into(),
        };
        if let Some((known, visit_at)) = self.agendas.get_mut(&location) {
            agenda = agenda.merged(*known);
            *known = agenda;
            if *visit_at <= agenda.first() || !self.waiting.remove(&(*visit_at, location.clone())) {
                // It is soon enough, or due already.
                return;
            }
        }
        self.wait(location, agenda, now);
    }

    fn wait(&mut self, location: Location, agenda: Agenda, now: UnixMs) {
        let visit_at = agenda.first().min(UnixMs(now.0 + self.wait_ms_max));
        self.agendas.insert(location.clone(), (agenda, visit_at));
        self.waiting.insert((visit_at, location));
    }

    /// The next location to look at, with its database. Hand it back to [`Self::settle`].
    pub fn take_due(&mut self, now: UnixMs) -> Option<(i32, Location)> {
        // More come in than go out, so that newcomers get in line however long it is.
        for _ in 0..2 {
            if self.next_waiting().is_some_and(|time| time <= now) {
                let newcomer = self.waiting.pop_first();
                self.due.extend(newcomer.map(|(_, location)| location));
            }
        }
        let location = self.due.pop_front()?;
        let db = self
            .shelves
            .iter()
            .find(|(_, shelf)| **shelf == location.shelf);
        Some((db.map_or(location.shelf, |(db, _)| *db), location))
    }

    /// Takes a location back, with the agenda that was found there.
    pub fn settle(&mut self, location: Location, mut found: Agenda, now: UnixMs) {
        if found == Agenda::EMPTY {
            self.agendas.remove(&location);
        } else if found.first() > now {
            self.wait(location, found, now);
        } else {
            if let Some((known, _)) = self.agendas.get_mut(&location) {
                // A sale knows that its list can be served, but not for how long that has been so.
                if found.queue <= now {
                    found.queue = found.queue.min(known.queue);
                }
                *known = found;
            }
            self.due.push_back(location);
        }
    }

    pub fn due_count(&self) -> usize {
        self.due.len()
    }

    pub fn next_waiting(&self) -> Option<UnixMs> {
        self.waiting.first().map(|(time, _)| *time)
    }

    /// One for each location whose time has come.
    pub fn agendas_due(&self, now: UnixMs) -> impl Iterator<Item = Agenda> {
        let waiting = self
            .waiting
            .iter()
            .map_while(move |(time, location)| (*time <= now).then_some(location));
        let locations = self.due.iter().chain(waiting);
        locations.map(|location| self.agendas[location].0)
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

    const NOTHING: Agenda = Agenda::EMPTY;

    fn expiry(time: u64) -> Agenda {
        Agenda {
            expiry: UnixMs(time),
            ..NOTHING
        }
    }

    fn queue(time: u64) -> Agenda {
        Agenda {
            queue: UnixMs(time),
            ..NOTHING
        }
    }

    fn with(agendas: &[(&str, Agenda)]) -> Hints {
        let mut hints = Hints::new(1000);
        for (name, agenda) in agendas {
            hints.add(0, name.as_bytes(), *agenda, UnixMs(0));
        }
        hints
    }

    fn visit(hints: &mut Hints, now: u64, found: Agenda) -> Option<(i32, Vec<u8>)> {
        let (db, location) = hints.take_due(UnixMs(now))?;
        let name = location.name.to_vec();
        hints.settle(location, found, UnixMs(now));
        Some((db, name))
    }

    fn due(hints: &Hints, now: u64) -> Vec<Agenda> {
        hints.agendas_due(UnixMs(now)).collect()
    }

    #[test]
    fn keeps_one_hint_a_location_at_the_earliest_time() {
        let mut hints = with(&[("a", expiry(30)), ("a", queue(10)), ("a", expiry(20))]);
        assert_eq!(due(&hints, 10), [queue(10).merged(expiry(20))]);
        assert_eq!(visit(&mut hints, 9, NOTHING), None);
        assert_eq!(visit(&mut hints, 10, NOTHING), Some((0, b"a".into())));
        assert_eq!(visit(&mut hints, 99, NOTHING), None);
        assert!(hints.agendas.is_empty());
    }

    #[test]
    fn a_distant_hint_is_looked_at_early() {
        let mut hints = with(&[("a", expiry(5000))]);
        assert_eq!(
            visit(&mut hints, 1000, expiry(5000)),
            Some((0, b"a".into()))
        );
        assert_eq!(hints.next_waiting(), Some(UnixMs(2000)));
    }

    #[test]
    fn a_backlog_takes_turns_with_later_sales() {
        let mut hints = with(&[("large", expiry(1)), ("small", expiry(5))]);
        assert_eq!(visit(&mut hints, 2, expiry(1)), Some((0, b"large".into())));
        hints.add(0, b"large", expiry(0), UnixMs(2));
        assert_eq!(visit(&mut hints, 5, expiry(1)), Some((0, b"large".into())));
        assert_eq!(visit(&mut hints, 5, NOTHING), Some((0, b"small".into())));
        assert_eq!(due(&hints, 5), [expiry(1)]);
    }

    #[test]
    fn a_list_is_late_from_when_it_first_had_work() {
        let mut hints = with(&[("a", queue(3))]);
        visit(&mut hints, 50, queue(50));
        assert_eq!(due(&hints, 50), [queue(3)]);
        visit(&mut hints, 60, queue(70));
        assert_eq!(due(&hints, 80), [queue(70)]);
    }

    #[test]
    fn hints_follow_their_data_through_swaps() {
        let mut hints = with(&[("a", expiry(1))]);
        hints.swap(0, 1);
        hints.add(0, b"b", expiry(2), UnixMs(0));
        hints.swap(1, 2);
        assert_eq!(visit(&mut hints, 9, NOTHING), Some((2, b"a".into())));
        assert_eq!(visit(&mut hints, 9, NOTHING), Some((0, b"b".into())));
    }
}
