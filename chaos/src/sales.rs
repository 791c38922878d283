//! The sales that every trial runs.

/// Short, so that holds expire all through a fault.
pub const HOLD_MS: u64 = 120;
pub const ITEMS: [&str; 2] = ["phone", "case"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trade {
    /// One unnamed item, unnamed orders and no hold.
    Plain,
    /// Named orders for several items, under a hold and a limit.
    Held,
    /// Given holds before a fault and then left alone, so only the timer can expire them.
    Quiet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sale {
    pub key: &'static str,
    pub trade: Trade,
    /// Whether resharding moves it.
    pub roams: bool,
}

/// Padded to several snapshot chunks. Faults strike the server that has this one.
pub const BULKY: Sale = SALES[0];

/// The tags give each its own slot: the last two on a cluster's second and third primaries, the
/// rest on its first. So one timer tick meets slots that are moving and slots that stay.
pub const SALES: [Sale; 8] = [
    Sale::new("{b}bulky", Trade::Held, true),
    Sale::new("{f}plain", Trade::Plain, true),
    Sale::new("{j}quiet", Trade::Quiet, true),
    Sale::new("{n}quiet", Trade::Quiet, true),
    Sale::new("{w}held", Trade::Held, false),
    Sale::new("{s}quiet", Trade::Quiet, false),
    Sale::new("{c}quiet", Trade::Quiet, false),
    Sale::new("{a}quiet", Trade::Quiet, false),
];

impl Sale {
    const fn new(key: &'static str, trade: Trade, roams: bool) -> Self {
        Self { key, trade, roams }
    }

    pub fn quiet() -> impl Iterator<Item = Self> {
        SALES.into_iter().filter(|sale| sale.trade == Trade::Quiet)
    }

    /// Stock is scarce where the crowd buys: overselling can only show at the last unit.
    pub(crate) fn opening(self) -> Vec<String> {
        let set = format!("SECKILL.STOCK.SET {}", self.key);
        match self.trade {
            Trade::Plain => vec![format!("{set} 3")],
            Trade::Quiet => vec![format!("{set} 1000")],
            Trade::Held => {
                let create = format!("SECKILL.CREATE {} LIMIT 4 HOLD {HOLD_MS}ms", self.key);
                let items = ITEMS.map(|item| format!("{set} 6 ITEM {item}"));
                [create].into_iter().chain(items).collect()
            }
        }
    }
}
