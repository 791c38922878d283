//! The commands of a run, as values that the model reads and as arguments that the module parses.

#[derive(Clone, Debug)]
pub enum Request {
    Set(SetStock),
    Add {
        delta: i64,
        item: Option<String>,
        id: Option<String>,
    },
    Create(Vec<Rule>),
    Config {
        item: Option<String>,
        if_version: Option<u64>,
        rules: Vec<Rule>,
    },
    Buy(Purchase),
    Check(Purchase),
    Import(Purchase, Import),
    Settle(Verb, Address),
    Sweep,
    Get(Option<String>),
    Info,
    Items(Page),
    Orders(Address, Page),
}

#[derive(Clone, Debug)]
pub struct SetStock {
    pub total: u64,
    pub item: Option<String>,
    pub nx: bool,
    pub if_version: Option<u64>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Limit(Option<u64>),
    Start(Option<u64>),
    End(Option<u64>),
    Paused(bool),
    HoldMs(Option<u64>),
    Rebuy(bool),
}

/// An item's name, which the unnamed item lacks, and a quantity.
pub type Line = (Option<String>, u64);

#[derive(Clone, Debug)]
pub struct Purchase {
    pub user: String,
    pub id: Option<String>,
    pub lines: Vec<Line>,
    pub data: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Import {
    Until(Option<u64>),
    Confirmed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Confirm,
    ConfirmLate,
    Cancel,
    Refund,
}

#[derive(Clone, Debug, Default)]
pub struct Address {
    pub id: Option<String>,
    pub user: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub offset: usize,
    pub count: usize,
}

impl Page {
    pub const WHOLE: Self = Self {
        offset: 0,
        count: 1000,
    };
}

/// An option with its values. Those of one command may be sent in any order.
type Clause = Vec<String>;

impl Request {
    pub fn is_write(&self) -> bool {
        !matches!(self, Self::Check(_) | Self::Get(_)) && !self.is_listing()
    }

    /// Whether the reply is a structure even without `FORMAT`.
    pub fn is_listing(&self) -> bool {
        matches!(self, Self::Info | Self::Items(_) | Self::Orders(..))
    }

    /// Whether the reply is a word that `FORMAT` turns into a structure.
    pub fn has_details(&self) -> bool {
        use Request::*;
        matches!(self, Buy(_) | Check(_) | Import(..) | Settle(..))
    }

    pub fn args(&self, key: &str, format: Option<&str>, rng: &mut fastrand::Rng) -> Vec<String> {
        let (name, positional, mut clauses) = self.parts();
        clauses.extend(option("FORMAT", &format));
        rng.shuffle(&mut clauses);
        let head = [format!("SECKILL.{name}"), key.to_owned()].into_iter();
        head.chain(positional).chain(clauses.concat()).collect()
    }

    fn parts(&self) -> (&'static str, Option<String>, Vec<Clause>) {
        let of_purchase = |name, purchase: &Purchase, more: Option<Clause>| {
            let clauses = purchase.clauses().chain(more).collect();
            (name, Some(purchase.user.clone()), clauses)
        };
        match self {
            Self::Set(set) => {
                let options = [
                    option("ITEM", &set.item),
                    flag("NX", set.nx),
                    option("IFVERSION", &set.if_version),
                ];
                let total = Some(set.total.to_string());
                ("STOCK.SET", total, with_rules(options, &set.rules))
            }
            Self::Add { delta, item, id } => {
                let options = given([option("ITEM", item), option("ID", id)]);
                ("STOCK.ADD", Some(delta.to_string()), options)
            }
            Self::Create(rules) => ("CREATE", None, with_rules([], rules)),
            Self::Config {
                item,
                if_version,
                rules,
            } => {
                let options = [option("ITEM", item), option("IFVERSION", if_version)];
                ("CONFIG", None, with_rules(options, rules))
            }
            Self::Buy(purchase) => of_purchase("BUY", purchase, None),
            Self::Check(purchase) => of_purchase("CHECK", purchase, None),
            Self::Import(purchase, Import::Confirmed) => {
                of_purchase("IMPORT", purchase, flag("CONFIRMED", true))
            }
            Self::Import(purchase, Import::Until(time)) => {
                of_purchase("IMPORT", purchase, Some(or_none("UNTIL", *time, "")))
            }
            Self::Settle(verb, address) => {
                let name = match verb {
                    Verb::Confirm | Verb::ConfirmLate => "CONFIRM",
                    Verb::Cancel => "CANCEL",
                    Verb::Refund => "REFUND",
                };
                let mut clauses = address.clauses();
                clauses.extend(flag("LATE", *verb == Verb::ConfirmLate));
                (name, None, clauses)
            }
            Self::Sweep => ("SWEEP", None, vec![]),
            Self::Get(item) => ("STOCK.GET", None, given([option("ITEM", item)])),
            Self::Info => ("INFO", None, vec![]),
            Self::Items(page) => ("ITEMS", None, page.clauses()),
            Self::Orders(address, page) => {
                ("ORDERS", None, [address.clauses(), page.clauses()].concat())
            }
        }
    }
}

impl Purchase {
    fn clauses(&self) -> impl Iterator<Item = Clause> {
        let lines = self.lines.iter().map(|(item, qty)| match item {
            Some(item) => Some(vec!["ITEM".into(), item.clone(), qty.to_string()]),
            None => option("QTY", &(*qty != 1).then_some(qty)),
        });
        let options = [option("ORDER", &self.id), option("DATA", &self.data)];
        lines.chain(options).flatten()
    }
}

impl Address {
    fn clauses(&self) -> Vec<Clause> {
        given([option("ORDER", &self.id), option("USER", &self.user)])
    }
}

impl Page {
    fn clauses(self) -> Vec<Clause> {
        given([
            option("OFFSET", &(self.offset != 0).then_some(self.offset)),
            option("COUNT", &(self.count != 100).then_some(self.count)),
        ])
    }
}

impl Rule {
    fn clause(self) -> Clause {
        let switch = |name: &str, on| vec![name.into(), if on { "YES" } else { "NO" }.into()];
        match self {
            Self::Limit(units) => or_none("LIMIT", units, ""),
            Self::Start(time) => or_none("START", time, ""),
            Self::End(time) => or_none("END", time, ""),
            Self::Paused(on) => switch("PAUSED", on),
            Self::HoldMs(ms) => or_none("HOLD", ms, "ms"),
            Self::Rebuy(on) => switch("REBUY", on),
        }
    }
}

fn given<const N: usize>(options: [Option<Clause>; N]) -> Vec<Clause> {
    options.into_iter().flatten().collect()
}

fn with_rules<const N: usize>(options: [Option<Clause>; N], rules: &[Rule]) -> Vec<Clause> {
    let mut clauses = given(options);
    clauses.extend(rules.iter().map(|rule| rule.clause()));
    clauses
}

fn option(name: &str, value: &Option<impl ToString>) -> Option<Clause> {
    Some(vec![name.into(), value.as_ref()?.to_string()])
}

fn flag(name: &str, on: bool) -> Option<Clause> {
    on.then(|| vec![name.into()])
}

fn or_none(name: &str, value: Option<u64>, unit: &str) -> Clause {
    let value = value.map_or("NONE".into(), |value| format!("{value}{unit}"));
    vec![name.into(), value]
}
