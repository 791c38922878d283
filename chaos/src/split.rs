//! The sale in parts, and its two rival balancers. It has a lot to sell during each fault.

use std::fmt::Write;

use crate::crowd::Lot;
use crate::sales::SPLIT;
use crate::tool::{Daemon, Tool};
use crate::{Crowd, Fleet, PARTS, number, wait_for, wait_until};

/// The most faults that a trial with parts can have.
pub const LOTS: usize = 12;
const LOT_UNITS: u64 = 30;
/// One unit in each part, for a buyer who wants all three.
const LAST_THREE: &str = "last-three";

pub struct Split {
    balancers: Vec<Daemon>,
    lots_offered: usize,
}

impl Split {
    pub fn open(tool: &Tool, fleet: &Fleet) -> Self {
        let mut sheet = format!("item,total\n{LAST_THREE},3\n");
        (0..LOTS).for_each(|lot| writeln!(sheet, "lot{lot},{LOT_UNITS}").expect("a string grows"));
        std::fs::write(tool.folder.path().join("lots.csv"), sheet).expect("the sheet is written");
        let url = fleet.url(crate::BULKY);
        tool.run(
            &url,
            &format!("load {SPLIT} lots.csv --parts {}", PARTS.len()),
        );
        tool.run(&url, &format!("config {SPLIT} LIMIT 3 HOLD 150ms"));
        Self {
            balancers: (0..2).map(|_| balancer(tool, fleet)).collect(),
            lots_offered: 0,
        }
    }

    /// Every other lot is wanted only by the users of one part.
    pub fn offer_lot(&mut self, crowd: &Crowd) -> Lot {
        let number = self.lots_offered;
        assert!(number < LOTS, "the parts have no lot left");
        self.lots_offered += 1;
        let lot = Lot {
            item: format!("lot{number}"),
            part: number
                .is_multiple_of(2)
                .then_some(PARTS[number / 2 % PARTS.len()]),
            units: None,
        };
        crowd.offer(lot.clone());
        lot
    }

    /// `kill -9` of one balancer, and a new one in its place.
    pub fn kill_balancer(&mut self, which: usize, tool: &Tool, fleet: &Fleet) {
        self.balancers.remove(which).assert_running();
        self.balancers.push(balancer(tool, fleet));
    }

    /// Waits until every unit of the lot is paid for, and a buyer has been told so.
    pub fn wait_until_sold_out(&mut self, lot: &Lot, fleet: &Fleet, crowd: &Crowd) {
        let total = if lot.item == LAST_THREE { 3 } else { LOT_UNITS };
        let sold = |part: &crate::Sale| {
            let ask = format!("SECKILL.ITEMS {}", part.key);
            let items = wait_for("the part answers", || fleet.probe(fleet.owner(*part), &ask));
            let mut items = items.as_array().into_iter().flatten();
            number(&items.find(|it| it["item"] == lot.item).expect("the lot")["sold"])
        };
        wait_until(&format!("every unit of {} is sold", lot.item), || {
            self.balancers.iter_mut().for_each(Daemon::assert_running);
            PARTS.iter().map(sold).sum::<u64>() >= total
        });
        wait_until("a part says SOLD_OUT", || {
            crowd.count(|exchange| {
                let purchase = exchange.request.action.purchase();
                purchase.is_some_and(|purchase| purchase.lines.contains_key(&lot.item))
                    && exchange
                        .reply
                        .as_ref()
                        .is_some_and(|it| it.word == "SOLD_OUT")
            }) > 0
        });
    }

    /// Sells the last three units, and lets a balancer finish what the others began.
    pub fn close(mut self, tool: &Tool, fleet: &Fleet, crowd: &mut Crowd) {
        let lot = Lot {
            item: LAST_THREE.to_owned(),
            part: Some(PARTS[1]),
            units: Some(3),
        };
        crowd.offer(lot.clone());
        self.wait_until_sold_out(&lot, fleet, crowd);
        crowd.disperse();
        self.balancers.clear();
        let url = fleet.url(PARTS[0]);
        tool.run(&url, &format!("balance {SPLIT} --once"));
        tool.run(&url, &format!("audit {SPLIT}"));
    }
}

fn balancer(tool: &Tool, fleet: &Fleet) -> Daemon {
    tool.start(&fleet.url(PARTS[1]), &format!("balance {SPLIT}"))
}
