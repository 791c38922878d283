//! `AMEND`, of a placed, a waiting or a confirmed order.

use super::choose::Wishes;
use super::judge::Claim;
use super::order::State::*;
use super::order::{Order, units_of};
use super::state::Sale;
use super::views::Outcome;
use super::{Error, Moment};
use crate::request::{Amendment, Line, Picks};

impl Sale {
    pub(super) fn amend(
        &mut self,
        order: Order,
        amendment: &Amendment,
        at: Moment,
    ) -> Result<Outcome, Error> {
        let is_an_entry = amendment.until.is_none()
            && amendment.picks == Picks::default()
            && (amendment.lines.iter()).all(|lines| lines.iter().all(|it| it.0 == lines[0].0));
        let has_secrets = (order.holdings.0.keys()).any(|item| self.units(item).have_secrets());
        match (order.state, amendment.is_exchange) {
            (Waiting, false) if !is_an_entry => return Err(Error::Misuse),
            (Placed | Waiting, false) | (Confirmed, true) => {}
            _ => return Ok(Outcome::by_state(&order)),
        }

        let lines = self.added_up(amendment.lines.as_ref().unwrap_or(&order.lines));
        let wishes = match &lines {
            Some(lines) => self.new_wishes(&order, lines, &amendment.picks)?,
            None => None,
        };
        let lacks_a_unit = wishes.as_ref().is_some_and(|it| it.lacks_a_unit);
        let granted = match wishes.filter(|_| !lacks_a_unit) {
            Some(wishes) => self.grant(&wishes, &order),
            None => Ok(order.holdings.clone()),
        };
        let takes_other_units = lacks_a_unit
            || !(granted.as_ref()).is_ok_and(|it| it.beyond(&order.holdings).is_empty());
        let keeps_goods = lines.as_ref() == Some(&order.lines) && !takes_other_units;
        let deadline = amendment.until.unwrap_or(order.deadline);
        let data = amendment.data.clone().or(order.data.clone());
        let keeps_terms = deadline == order.deadline && data == order.data;
        if keeps_terms && keeps_goods {
            return Ok(Outcome::replay("OK", &order));
        } else if order.state == Confirmed && has_secrets {
            return Err(Error::Misuse);
        }
        if (amendment.if_revision).is_some_and(|revision| revision != order.revision) {
            return Ok(Outcome::of("CONFLICT"));
        }
        if order.state == Placed && deadline.is_some_and(|time| time <= at.now) {
            return Err(Error::Misuse);
        }
        let exceeds = |(name, qty): &Line| *qty > units_of(&order.lines, name);
        let grows = takes_other_units
            || order.state == Waiting && !keeps_goods
            || lines.as_ref().is_none_or(|lines| lines.iter().any(exceeds));
        if grows || !keeps_terms {
            at.grow()?;
        }
        let Some(lines) = lines.filter(|_| !lacks_a_unit) else {
            return Ok(Outcome {
                order: Some(order.number),
                ..Outcome::of(if lacks_a_unit { "NO_UNIT" } else { "NO_ITEM" })
            });
        };
        let mut after = Order {
            revision: order.revision + u64::from(!keeps_goods),
            exchanges: order.exchanges + u64::from(!keeps_goods && order.state == Confirmed),
            lines,
            deadline,
            data,
            ..order.clone()
        };

        let has_closed = self.is_drawing() && Some(at.now) >= self.rules.draw_at;
        let claim = match order.state {
            Waiting if self.is_drawing() && !has_closed => Claim::Entry,
            _ => Claim::Purchase,
        };
        let refusal = grows.then(|| self.refusal(&after, claim, at.now)).flatten();
        if grows && order.state != Waiting {
            let more = |(item, qty): &Line| {
                (
                    item.clone(),
                    qty.saturating_sub(units_of(&order.lines, item)),
                )
            };
            let more = Vec::from_iter(after.lines.iter().map(more).filter(|line| line.1 > 0));
            self.note_demand(refusal.as_ref(), &more, at.now);
        }
        if let Some(mut refusal) = refusal.filter(|it| order.state != Waiting || !it.lacks_stock())
        {
            refusal.status = refusal.status.replace("DUPLICATE", "OVER_LIMIT");
            return Ok(refusal.about(&order));
        }
        match granted {
            Ok(holdings) if !keeps_goods => after.holdings = holdings,
            Ok(_) => {}
            Err(unmet) => return Ok(unmet.outcome(&order.lines).about(&order)),
        }
        if order.state == Waiting && has_closed {
            return Ok(Outcome::of("DRAWING").about(&order));
        }
        Ok(self.log_order(&after, at.now))
    }

    /// None if the order's units stay as they are.
    fn new_wishes(
        &self,
        order: &Order,
        lines: &[Line],
        picks: &Picks,
    ) -> Result<Option<Wishes>, Error> {
        let asked = self.wishes_to_buy(lines, picks)?;
        Ok(match order.state {
            Waiting => None,
            _ if *picks != Picks::default() => Some(asked),
            _ if lines != order.lines => Some(self.wishes_as_before(lines, &order.holdings)?),
            _ => None,
        })
    }
}
