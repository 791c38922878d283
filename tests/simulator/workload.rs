//! What the clients of one run ask for. The seed picks the sale's shape as well as each request.

use fastrand::Rng;

use crate::model::{Order, Sale};
use crate::request::*;

const QUANTITY_MAX: u64 = 10u64.pow(9);

#[derive(Debug)]
pub struct Shape {
    pub steps: usize,
    users: usize,
    /// Named items; with none the sale has the unnamed one.
    items: usize,
    lines_max: usize,
    qty_max: u64,
    stock: u64,
    limit: Option<u64>,
    pub hold_ms: u64,
    named_percent: u8,
    /// The most buyers that arrive between two audits.
    pub rush_max: usize,
}

impl Shape {
    /// Any eight seeds in a row have one of each kind.
    pub fn of(seed: u64, rng: &mut Rng) -> Self {
        let mut shape = Self {
            steps: 250,
            users: rng.usize(2..12),
            items: [0, 0, 1, 2, 4][rng.usize(..5)],
            lines_max: 3,
            qty_max: rng.u64(1..4),
            stock: rng.u64(2..25),
            limit: [None, Some(1), Some(3), Some(8)][rng.usize(..4)],
            hold_ms: [5, 100, 30_000, 86_400_000][rng.usize(..4)],
            named_percent: [10, 60, 60, 95][rng.usize(..4)],
            rush_max: 6,
        };
        match seed % 8 {
            // Regulars: each has more orders, and more overdue holds, than one batch.
            0 | 4 => {
                (shape.users, shape.rush_max) = (rng.usize(1..4), 120);
                (shape.stock, shape.named_percent) = (rng.u64(100..600), 95);
                (shape.limit, shape.steps) = (Some(rng.u64(40..400)), 150);
            }
            // Full baskets from a wide catalogue.
            1 => {
                (shape.items, shape.lines_max) = (rng.usize(20..140), rng.usize(10..=100));
                (shape.limit, shape.steps) = (Some(rng.u64(100..1000)), 80);
            }
            // A crowd: thousands of orders, enough to turn pages and split indexes.
            2 => {
                (shape.users, shape.rush_max) = (rng.usize(8000..20_000), 3800);
                (shape.stock, shape.limit) = (rng.u64(4000..9000), Some(rng.u64(3..6)));
                (shape.qty_max, shape.named_percent, shape.steps) = (1, 98, 50);
            }
            // Numbers that do not fit in 32 bits once they are added up.
            3 => {
                shape.qty_max = QUANTITY_MAX / shape.lines_max as u64;
                shape.stock *= QUANTITY_MAX;
                shape.limit = shape.limit.map(|limit| limit * QUANTITY_MAX);
            }
            _ => {}
        }
        shape
    }
}

pub struct Workload {
    pub shape: Shape,
    rng: Rng,
    ids_made: usize,
}

impl Workload {
    pub fn new(shape: Shape, rng: Rng) -> Self {
        Self {
            shape,
            rng,
            ids_made: 0,
        }
    }

    /// The commands that put a sale on offer.
    pub fn opening(&mut self) -> Vec<Request> {
        let rules = vec![
            Rule::Limit(self.shape.limit),
            Rule::HoldMs(Some(self.shape.hold_ms)),
            Rule::Rebuy(self.chance(75)),
        ];
        let total = self.shape.stock;
        let set = |item, rules| {
            Request::Set(SetStock {
                total,
                item,
                nx: false,
                if_version: None,
                rules,
            })
        };
        if self.shape.items == 0 {
            return vec![set(None, rules)];
        }
        let mut requests = vec![Request::Create(rules)];
        for item in 0..self.shape.items {
            let limit = self.chance(40).then(|| self.limit()).flatten();
            let limit = limit.map(|units| units.min(self.shape.limit.unwrap_or(units)));
            requests.push(set(Some(item_name(item)), vec![Rule::Limit(limit)]));
        }
        requests
    }

    /// One of a crowd: a new purchase, never a repeat.
    pub fn newcomer(&mut self, now: u64) -> Request {
        let purchase = self.new_purchase();
        if self.chance(10) {
            return Request::Import(purchase, self.import(now));
        }
        Request::Buy(purchase)
    }

    pub fn request(&mut self, sale: &Sale, now: u64) -> Request {
        match self.rng.u8(..100) {
            0..28 => Request::Buy(self.purchase(sale)),
            28..36 => Request::Check(self.purchase(sale)),
            36..45 => Request::Import(self.purchase(sale), self.import(now)),
            45..51 => Request::Settle(Verb::Confirm, self.address(sale)),
            51..61 => Request::Settle(Verb::ConfirmLate, self.address(sale)),
            61..68 => Request::Settle(Verb::Cancel, self.address(sale)),
            68..75 => Request::Settle(Verb::Refund, self.address(sale)),
            75..91 => self.administration(sale, now),
            91..93 => Request::Sweep,
            _ => self.read(sale),
        }
    }

    /// Rules that put a user at the edge of a limit, which chance seldom does, and then commands
    /// that walk one of their orders across it with a `CHECK` around each.
    pub fn squeeze(&mut self, sale: &Sale) -> Option<(Vec<Request>, Vec<Request>)> {
        let order = self.earlier(sale)?;
        let item = order.lines[0].0.clone().filter(|_| self.chance(60));
        let rebuy = self.chance(50);
        let counted = (sale.orders_of(&order.user)).filter(|order| order.is_live() || !rebuy);
        let lines = counted.flat_map(|order| &order.lines);
        let lines = lines.filter(|(name, _)| item.is_none() || *name == item);
        let usage: u64 = lines.map(|(_, qty)| qty).sum();
        let limit = Rule::Limit(Some(self.near(usage).max(1)));

        let config = |item: &Option<String>, rules: &[Rule]| Request::Config {
            item: item.clone(),
            if_version: None,
            rules: rules.to_vec(),
        };
        let open = [Rule::Limit(None), Rule::Rebuy(rebuy), Rule::Paused(false)];
        let rules = vec![config(&None, &open), config(&item, &[limit])];

        let check = Request::Check(Purchase {
            user: order.user.clone(),
            lines: order.lines.clone(),
            ..self.new_purchase()
        });
        let address = Address {
            id: order.id.clone(),
            user: Some(order.user.clone()),
        };
        let walk = vec![
            check.clone(),
            Request::Settle(Verb::ConfirmLate, address.clone()),
            check.clone(),
            Request::Settle(Verb::Refund, address),
            config(&item, &[Rule::Limit(Some(1))]),
            check,
            config(&item, &[Rule::Limit(None)]),
            config(&None, &[Rule::Limit(self.shape.limit)]),
        ];
        Some((rules, walk))
    }

    pub fn read(&mut self, sale: &Sale) -> Request {
        match self.rng.u8(..8) {
            0 => Request::Get(self.chance(60).then(|| self.item()).flatten()),
            1 => Request::Items(self.page(sale.items.len())),
            2 => Request::Orders(Address::default(), self.page(sale.orders.len())),
            3..6 => Request::Orders(self.address(sale), self.page(3)),
            _ => Request::Check(self.purchase(sale)),
        }
    }

    fn administration(&mut self, sale: &Sale, now: u64) -> Request {
        let item = self.item();
        let stock = sale.item(&item).cloned().unwrap_or_default();
        let version = (sale.version + self.rng.u64(..3) / 2) * self.rng.u64(..9).min(1);
        let if_version = self.chance(20).then_some(version);
        match self.rng.u8(..16) {
            0 => Request::Create(self.rules(true, now)),
            1..4 => Request::Set(SetStock {
                total: match self.rng.u8(..12) {
                    0 => 10u64.pow(15) - self.rng.u64(..3),
                    1..4 => self.near(stock.held + stock.sold),
                    4..6 => stock.total,
                    _ => stock.sold + self.rng.u64(..=self.shape.stock * 2).min(10u64.pow(14)),
                },
                nx: if_version.is_none() && self.chance(15),
                if_version,
                rules: match self.chance(50) {
                    true => self.rules(item.is_none(), now),
                    false => vec![],
                },
                item,
            }),
            4..8 => Request::Add {
                delta: match self.rng.u8(..4) {
                    0 => -(self.near(stock.available()).clamp(1, 10u64.pow(15)) as i64),
                    1 => -1,
                    _ => (self.rng.u64(1..3) * self.shape.qty_max) as i64,
                },
                item,
                id: self.chance(50).then(|| format!("o{}", self.rng.u8(..5))),
            },
            _ => {
                let item = item.filter(|_| self.chance(40));
                Request::Config {
                    rules: self.rules(item.is_none(), now),
                    item,
                    if_version,
                }
            }
        }
    }

    /// At least one rule. Most leave the sale open, or little else would happen.
    fn rules(&mut self, of_sale: bool, now: u64) -> Vec<Rule> {
        let hold_ms = self.rng.u64(1..=self.shape.hold_ms * 2);
        let start = self.chance(40).then(|| self.time(now));
        let mut rules = vec![
            Rule::Limit(self.limit()),
            Rule::Start(start),
            Rule::End(self.chance(25).then(|| self.time(now))),
            Rule::Paused(self.chance(15)),
        ];
        if of_sale {
            rules.push(Rule::HoldMs(self.chance(85).then_some(hold_ms)));
            rules.push(Rule::Rebuy(self.chance(60)));
        }
        self.rng.shuffle(&mut rules);
        rules.truncate(self.rng.usize(1..=rules.len()));
        // A window that is wrong in itself could be refused before or after the key is looked at.
        if rules.iter().any(|rule| matches!(rule, Rule::Start(_))) {
            rules.retain(|rule| !matches!(rule, Rule::End(Some(end)) if Some(*end) <= start));
        }
        rules
    }

    fn limit(&mut self) -> Option<u64> {
        let usual = self.shape.limit.unwrap_or(self.shape.qty_max * 4);
        self.chance(80)
            .then(|| self.rng.u64(1..=usual + usual / 2 + 1))
    }

    fn time(&mut self, now: u64) -> u64 {
        match self.chance(25) {
            true => self.near(now),
            false => now - self.shape.hold_ms + self.rng.u64(..self.shape.hold_ms * 3),
        }
    }

    fn import(&mut self, now: u64) -> Import {
        match self.rng.u8(..8) {
            0..4 => Import::Confirmed,
            4 => Import::Until(None),
            _ => Import::Until(Some(self.time(now))),
        }
    }

    /// A new purchase, or that of an earlier order again, at times with something changed.
    fn purchase(&mut self, sale: &Sale) -> Purchase {
        let mut purchase = self.new_purchase();
        if let Some(order) = self.earlier(sale).filter(|_| self.chance(35)) {
            purchase.id = order.id.clone().filter(|_| self.chance(90));
            if self.chance(90) {
                purchase.user = order.user.clone();
            }
            if self.chance(85) {
                purchase.lines = order.lines.clone();
            }
        }
        purchase
    }

    fn new_purchase(&mut self) -> Purchase {
        let mut lines = vec![(self.item(), self.rng.u64(1..=self.shape.qty_max))];
        if lines[0].0.is_some() && self.shape.items > 0 && self.chance(50) {
            for _ in 1..self.rng.usize(1..=self.shape.lines_max) {
                let item = item_name(self.rng.usize(..self.shape.items));
                lines.push((Some(item), self.rng.u64(1..=self.shape.qty_max)));
            }
        }
        self.ids_made += 1;
        let named = self.chance(self.shape.named_percent);
        let data_chars = [0, 1, 5, 43, 341][self.rng.usize(..5)];
        Purchase {
            user: self.user(),
            id: named.then(|| order_id(self.ids_made)),
            lines,
            data: self.chance(15).then(|| "货".repeat(data_chars)),
        }
    }

    fn address(&mut self, sale: &Sale) -> Address {
        let (id, user) = match self.earlier(sale).filter(|_| self.chance(85)) {
            Some(order) => (order.id.clone(), order.user.clone()),
            // An id that was refused, or whose purchase is still to come.
            None => {
                let id = order_id(self.near(self.ids_made as u64 + 1) as usize);
                (self.chance(75).then_some(id), self.user())
            }
        };
        let user = if self.chance(10) { self.user() } else { user };
        Address {
            user: (id.is_none() || self.chance(35)).then_some(user),
            id,
        }
    }

    /// Mostly a recent order, so that one order meets several commands.
    fn earlier<'a>(&mut self, sale: &'a Sale) -> Option<&'a Order> {
        let reach = if self.chance(60) { 5 } else { usize::MAX };
        let orders = &sale.orders[sale.orders.len().saturating_sub(reach)..];
        self.rng.choice(orders)
    }

    fn user(&mut self) -> String {
        match self.rng.usize(..self.shape.users) {
            n if n % 16 == 1 => format!("{n:0>256}"),
            n if n % 16 == 2 => format!("买家 \"{n}\""),
            n => format!("u{n}"),
        }
    }

    /// Now and then one that the sale does not have, or of the wrong kind.
    fn item(&mut self) -> Option<String> {
        match (self.rng.u8(..50), self.shape.items) {
            (0, items) => Some(item_name(items)),
            (1, _) | (_, 0) => None,
            (_, items) => Some(item_name(self.rng.usize(..items))),
        }
    }

    fn page(&mut self, length: usize) -> Page {
        Page {
            offset: self.rng.usize(..=length) * self.rng.usize(..2),
            count: [1, 2, 7, 100][self.rng.usize(..4)],
        }
    }

    fn near(&mut self, value: u64) -> u64 {
        (value + self.rng.u64(..3))
            .saturating_sub(1)
            .min(10u64.pow(15))
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }
}

fn item_name(n: usize) -> String {
    // Not in the order of creation, so that sorting by name shows.
    format!("{}{n}", ["tv", "phone", "茶"][n % 3])
}

/// Ids of each kind that a compact encoding might treat apart: text, numbers and near-numbers.
fn order_id(n: usize) -> String {
    match n % 8 {
        0 => format!("{}", 1_700_000_000_000_000_000 + n),
        1 => format!("{n}"),
        2 => format!("0{}", n - 1),
        3 => format!("{}", u128::from(u64::MAX) - 20 + n as u128),
        _ => format!("o{n}"),
    }
}
