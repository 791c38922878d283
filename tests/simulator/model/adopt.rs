//! `ADOPT`, of an order and of a trimmed sale's counters.

use serde_json::{Value, json};

use super::judge::Claim;
use super::order::{Order, Repayment, State};
use super::state::{Sale, Step};
use super::upkeep::Budget;
use super::views::Outcome;
use super::{Error, Word};
use crate::request::{Adoption, Counters};

impl Sale {
    /// Up to the first order that is an error, which is the batch's only if no other came before.
    pub(super) fn adopt_each(&mut self, adoptions: &[Adoption], now: u64) -> Result<Value, Error> {
        let (mut budget, mut failure) = (Budget::new(), None);
        let adopt = |sale: &mut Self, adoption: &Adoption| {
            let address = adoption.address();
            sale.catch_up(&address, &mut budget, now);
            let outcome = match address.user.is_some_and(|user| sale.is_stranger(&user)) {
                true => Ok(Outcome::of("WRONG_PART")),
                false => sale.adopt(adoption, now),
            };
            outcome.map_err(|error| failure = Some(error)).ok()
        };
        let details = self.show_each(adoptions, adopt, now);
        failure
            .filter(|_| details[0].is_null())
            .map_or(Ok(details), Err)
    }

    pub(super) fn adopt(&mut self, adoption: &Adoption, now: u64) -> Result<Outcome, Error> {
        let mut order = Order::read(&adoption.order);
        let [number, origin] = ["number", "origin"].map(|name| adoption.order[name].as_u64());
        let known = self.twin_of(&order, number, origin).cloned();
        if adoption.order["trimmed"] == 1 && self.would_drop(adoption, now) {
            return Ok(Outcome::of("NO_ORDER"));
        }
        let contradicts = |known: &Order| {
            let has_other_lines = self.added_up(&order.lines).as_ref() != Some(&known.lines);
            known.user != order.user
                || known.has_another_payment(&order.payment)
                || known.revision == order.revision && has_other_lines
        };
        if known.as_ref().is_some_and(contradicts) {
            return Ok(Outcome::of("CONFLICT"));
        }
        let Some(lines) = self.added_up(&order.lines) else {
            return Ok(Outcome::of("NO_ITEM"));
        };
        let mut refusal = None;
        for refund in &mut order.refunds {
            refund
                .holdings
                .0
                .values_mut()
                .for_each(|it| it.is_spent = false);
            match self.added_up(&refund.lines) {
                None => refusal = Some("NO_ITEM"),
                Some(lines) if self.resolve(&lines, &mut refund.holdings)? => refund.lines = lines,
                Some(_) => refusal = Some("NO_UNIT"),
            }
            if refusal.is_some() {
                break;
            }
        }
        for holding in order.holdings.0.values_mut() {
            holding.is_spent &= order.state == State::Refunded;
        }
        let is_known = self.resolve(&lines, &mut order.holdings)?;
        if let Some(refusal) = refusal.or((!is_known).then_some("NO_UNIT")) {
            return Ok(Outcome::of(refusal));
        }
        order.lines = lines;
        if order.id.as_ref().is_some_and(|id| self.voided.contains(id)) {
            return Ok(Outcome::of("ORDER_CANCELLED"));
        }
        let is_undated = adoption.order.get("placed_at").is_none() && order.state != State::Waiting;
        order.placed_at = (order.placed_at)
            .or(known.as_ref().and_then(|known| known.placed_at))
            .or(is_undated.then_some(now));
        order.number = match (&known, number) {
            (Some(known), _) => known.number,
            (None, Some(number)) if adoption.keeps_number && number <= 10u64.pow(11) => {
                number.max(self.last_number + 1)
            }
            (None, _) => self.last_number + 1,
        };
        let other_number = number.or(adoption.order["placed_at"].as_u64());
        let origin = origin.or(other_number.filter(|&other| other != order.number));
        order.past.origin = origin.filter(|_| order.id.is_none());
        if matches!(order.state, State::Confirmed | State::Refunded) {
            order = order.paid_by(&known.as_ref().and_then(|known| known.payment.clone()));
        }
        let offered = order.state;
        order.state = order.state_at(now);
        if matches!(order.state, State::Placed | State::Expired) {
            self.wishes_as_before(&order.lines, &order.holdings)?;
        }

        let forgets_a_refund = |known: &Order| {
            let is_kept = |id| order.refunds.iter().any(|refund| refund.id == id);
            !known
                .refunds
                .iter()
                .all(|refund| is_kept(refund.id.clone()))
        };
        if (known.as_ref())
            .is_some_and(|known| is_forward(known, &order, offered) && forgets_a_refund(known))
        {
            return Ok(Outcome::of("CONFLICT"));
        }

        let mut outcome = match &known {
            Some(known) if is_forward(known, &order, offered) => None,
            Some(known) if [offered, order.state].contains(&known.state) => {
                Some(Outcome::replay("OK", known))
            }
            known => known.as_ref().map(Outcome::by_state),
        }
        .or_else(|| self.refusal(&order, Claim::Adoption, now))
        .unwrap_or_else(|| match self.place(&order, known.as_ref()) {
            Err(unmet) => unmet.outcome(&order.lines),
            Ok(_) if adoption.is_dry_run => Outcome::of("OK"),
            Ok(holdings) => {
                let order = order.clone().given(holdings);
                let outcome = self.log_adoption(&order, &adoption.order, now);
                self.spend(&self.given_up(&order, known.as_ref()), now);
                outcome
            }
        });
        outcome.order = outcome.order.or(known.map(|known| known.number));
        outcome.lines = Some(order.lines);
        Ok(outcome)
    }

    /// Whether a trim would forget the order.
    fn would_drop(&self, adoption: &Adoption, now: u64) -> bool {
        let mut order = Order::read(&adoption.order);
        if adoption.order.get("placed_at").is_none() && order.state != State::Waiting {
            order.placed_at = Some(now);
        }
        order.state = order.state_at(now);
        let is_known = |refund: &mut Repayment| {
            let lines = self.added_up(&refund.lines);
            lines.is_some_and(|lines| self.resolve(&lines, &mut refund.holdings) == Ok(true))
        };
        self.added_up(&order.lines).is_some()
            && order.refunds.iter_mut().all(is_known)
            && !self.must_keep(&order)
    }

    fn log_adoption(&mut self, order: &Order, given: &Value, now: u64) -> Outcome {
        let is_new = order.number > self.last_number;
        let first = match order.placed_at {
            Some(_) => State::Placed,
            None => State::Waiting,
        };
        if is_new && first != order.state {
            let unsettled = Order {
                payment: None,
                reason: None,
                ..order.in_state(first)
            };
            self.log_order_as(&unsettled, true, now);
        }
        let outcome = self.log_order_as(order, true, now);
        if let Some(at) = given["won_at"].as_u64() {
            let quota = self.quotas.iter().find(|it| given["won_after"] == it.name);
            let item = given["won_after_item"].as_str().map(String::from);
            let seq = quota.map_or(0, |it| it.gained.get(&item).unwrap_or(&it.made) + 1);
            self.take_step(Step::Won(order.number, (seq, at)));
        }
        outcome
    }

    /// The sale's own copy of an order that is offered to it. Of several that fit, the oldest.
    fn twin_of(&self, order: &Order, number: Option<u64>, origin: Option<u64>) -> Option<&Order> {
        let is_as_old = |own: &&Order| {
            (own.placed_at.zip(order.placed_at)).is_none_or(|(own, offered)| own == offered)
        };
        let unnamed = || (self.orders_of(&order.user).rev()).filter(|own| own.id.is_none());
        let is_dated = |own: &Order| own.placed_at.is_some() && order.placed_at.is_some();
        let goes_by_its_number = |own: &&Order| own.past.origin.is_none() || is_dated(own);
        match (&order.id, number) {
            (Some(_), _) => self.addressed(&order.address()),
            _ if origin.is_some() => {
                (unnamed().filter(|own| own.past.origin == origin)).find(is_as_old)
            }
            (None, None) => (unnamed().filter(|own| own.past.origin.is_some()))
                .filter(|own| own.past.origin == order.placed_at)
                .chain(self.addressed(&order.address()))
                .find(is_as_old),
            (None, Some(number)) => (unnamed().filter(|own| own.past.origin == Some(number)))
                .chain(
                    unnamed()
                        .filter(|own| own.number == number)
                        .filter(goes_by_its_number),
                )
                .find(is_as_old),
        }
    }

    pub(super) fn carry(&mut self, counters: &Counters, now: u64) -> Word {
        let name = &counters.item;
        let Some(item) = self.item(name) else {
            return Ok("NO_ITEM");
        };
        let sold = match self.units_to_carry(name, &counters.sold, &counters.spent)? {
            Ok(sold) => sold,
            Err(refusal) => return Ok(refusal),
        };
        let named = item.trimmed + sold.len() as u64;
        if item.has_units() && counters.units > named {
            return Err(Error::Misuse);
        }
        let units = counters.units.max(named);
        let (orders, buyers) = (counters.orders.unwrap_or(0), counters.buyers.unwrap_or(0));
        if units > item.trimmed + item.available() {
            return Ok("NOT_ENOUGH");
        }
        if units > item.trimmed || orders > self.last_number || buyers > self.buyers {
            let fields = json!({
                "item": name,
                "trimmed": units,
                "orders": orders.max(self.last_number),
                "buyers": buyers.max(self.buyers),
                "units": (!sold.is_empty()).then_some(sold),
            });
            self.record("carried", now, fields);
        }
        let spent = counters
            .spent
            .iter()
            .map(|unit| (name.clone(), unit.clone()));
        self.spend(&Vec::from_iter(spent), now);
        Ok("OK")
    }
}

/// `offered` is its state before the clock is looked at.
fn is_forward(from: &Order, to: &Order, offered: State) -> bool {
    let lasts = |order: &Order| order.deadline.unwrap_or(u64::MAX);
    match (from.state, to.state) {
        _ if to.revision < from.revision => false,
        (State::Placed, _) if offered == State::Placed => {
            to.revision > from.revision || lasts(to) > lasts(from)
        }
        (was, is) if was == is => to.revision > from.revision,
        (State::Confirmed | State::Refunded, State::Cancelled) => false,
        (was, is) => (was as u8) < is as u8,
    }
}
