//! `TRIM`: how far one slice goes.

use super::change::Change;
use crate::sale::limits::TRIM_STEPS_MAX;
use crate::sale::state::Event;
use crate::sale::terms::{Answer, Record, UnixMs};

impl Change<'_> {
    /// Drops the events up to `seq`, as far as they are from before a time.
    pub fn trim(&mut self, seq: u64, before: UnixMs) -> Answer {
        let periods = self
            .sale
            .quotas()
            .iter()
            .filter_map(|quota| quota.period(self.now));
        let before = periods.fold(before, UnixMs::min);
        let from = self.sale.trimmed_count();
        let (mut to, mut steps, mut answer) = (from, 0, Answer::Ok);
        for event in self.sale.events_after(from) {
            if to >= seq || event.time_and_kind().0 >= before {
                break;
            }
            if steps >= TRIM_STEPS_MAX {
                answer = Answer::More;
                break;
            }
            to += 1;
            steps += match event {
                Event::Order { order, .. } => order.body.steps(),
                Event::Other(_) => 1,
            };
        }
        if to > from {
            self.commit(&Record::Trim { from, to });
        }
        // Nobody acts on `MORE`, and the `OK` that follows waits for every slice.
        if answer == Answer::Ok {
            self.vouch();
        }
        answer
    }
}
