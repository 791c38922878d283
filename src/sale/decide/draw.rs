//! `DRAW`, and ranking its entries in slices.

use super::change::Change;
use crate::sale::limits::RANK_STEPS_MAX;
use crate::sale::terms::{Answer, Fault, Name, Record};

impl Change<'_> {
    pub fn draw(&mut self, seed: Name) -> Result<Answer, Fault> {
        self.set_up(|change| {
            let draw_at = change.sale.rules().draw_at.ok_or(Fault::NoDraw)?;
            Ok(match change.sale.lists().draw() {
                Some(draw) if draw.seed == seed => Answer::Ok,
                Some(_) => Answer::Conflict,
                None if change.now < draw_at => Answer::NotStarted,
                None => {
                    let entries = change.sale.waiting_count();
                    change.commit(&Record::Drawn {
                        at: change.now,
                        seed,
                        entries,
                    });
                    change.rank();
                    Answer::Ok
                }
            })
        })
    }

    pub(super) fn rank(&mut self) {
        let Some(draw) = self.sale.lists().draw().filter(|_| self.sale.awaits_draw()) else {
            return;
        };
        let end_of_slice = self.sale.orders_after(draw.ranked).nth(RANK_STEPS_MAX - 1);
        let last = end_of_slice.map_or(draw.last_entry, |order| order.number.min(draw.last_entry));
        self.commit(&Record::Ranked(last));
    }
}
