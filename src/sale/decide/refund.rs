//! `REFUND`, of a whole order or of some lines.

use super::change::Change;
use crate::sale::limits::REFUNDS_MAX;
use crate::sale::store::Writer;
use crate::sale::terms::{
    Answer, Body, Fault, ItemSet, Lines, LinesBuffer, Name, Order, Outcome, Record, Refund,
    Refunds, State, Target, Want,
};

#[derive(Clone, Copy, Debug)]
pub struct RefundRequest<'a> {
    /// The refund's id and its lines. Without them it is of all that the order owns.
    pub lines: Option<(Name<'a>, &'a [Want<'a>])>,
    pub restocks: bool,
    /// The order may be unpaid as yet.
    pub is_early: bool,
}

impl Change<'_> {
    pub fn refund(&mut self, target: Target, request: RefundRequest) -> Result<Outcome, Fault> {
        self.settle(target, Self::no_order, |change, number| {
            let mut buffer = Vec::new();
            let order = change.sale.copy_order(number, &mut buffer);
            match request.lines {
                Some((id, wants)) => change.refund_lines(&order, id, wants, request.restocks),
                None => Ok(change.refund_whole(&order, request)),
            }
        })
    }

    fn refund_whole(&mut self, order: &Order, request: RefundRequest) -> Outcome {
        let went_by_id = order.body.refunds.iter().any(|refund| refund.is_last);
        match order.state {
            State::Refunded if !went_by_id => return Outcome::from(Answer::Ok).again(),
            State::Confirmed => {}
            State::Placed | State::Expired if request.is_early => {}
            state => return Answer::of(state).into(),
        }
        self.commit_move(order.number, order.state, State::Refunded);
        if !request.restocks {
            self.take_off_sale(order.owned_lines());
        }
        Answer::Ok.into()
    }

    fn refund_lines(
        &mut self,
        order: &Order,
        id: Name,
        wants: &[Want],
        restocked: bool,
    ) -> Result<Outcome, Fault> {
        let (body, mut asked, mut left) = (&order.body, LinesBuffer::new(), LinesBuffer::new());
        let lines = self.sale.resolve(wants, &mut asked);
        if let Some(done) = body.refunds.iter().find(|refund| refund.id == id) {
            return Ok(
                match (Some(done.lines), done.restocked) == (lines, restocked) {
                    true => Outcome::from(Answer::Ok).again(),
                    false => Answer::Conflict.into(),
                },
            );
        }
        if order.state != State::Confirmed {
            return Ok(Answer::of(order.state).into());
        }
        let Some(lines) = lines.filter(|lines| !lines.exceeds(body.lines)) else {
            return Ok(Answer::NotEnough.into());
        };
        if body.refunds.iter().count() >= REFUNDS_MAX {
            return Err(Fault::TooManyRefunds);
        }

        let is_last = lines == body.lines;
        let mut refunds = body.refunds.0.to_vec();
        Refund {
            id,
            lines,
            restocked,
            is_last,
        }
        .write(&mut Writer(&mut refunds));
        let mut after = Order {
            body: Body {
                refunds: Refunds(&refunds),
                ..*body
            },
            ..*order
        };
        if is_last {
            after.state = State::Refunded;
        } else {
            after.body.lines = Lines::pack(body.lines.beyond(lines), &mut left);
            after.body.revision += 1;
        }
        self.commit_order(after);
        if !restocked {
            self.take_off_sale(lines);
        }
        Ok(Answer::Ok.into())
    }

    /// Lowers the totals by units that have just come back, all under one new version.
    fn take_off_sale(&mut self, lines: Lines) {
        let version = self.sale.version() + 1;
        for line in lines.iter() {
            let item = self.sale.items().get(line.item).clone();
            self.commit(&Record::Item(ItemSet {
                at: self.now,
                version,
                name: item.name(),
                total: item.stock.total - u64::from(line.qty),
                delta: -i64::from(line.qty),
                restock_id: None,
                gate: item.gate,
            }));
        }
    }
}
