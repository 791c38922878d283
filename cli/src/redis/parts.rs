//! A sale that is split into the keys `name:0` to `name:n-1`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::redis::link::Link;
use crate::redis::model::{Info, Item, Line, Stock};
use crate::redis::sale::{PAGE_MAX, Sale, parse, read_info};
use crate::retry::Transient;

pub const PARTS_MAX: i64 = 256;
/// So many parts are hardly all on one failed node.
const PROBES_MAX: usize = 8;

/// One item of one part, as `SECKILL.FLOWS` gives it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Flow {
    pub item: Option<String>,
    pub total: i64,
    pub available: i64,
    pub held: i64,
    pub allotment: i64,
    pub alone: i64,
    #[serde(skip_serializing)]
    pub refused: i64,
    #[serde(skip_serializing)]
    pub wanted: i64,
    pub peers: Vec<Peer>,
    /// Those whose first line is for this item.
    #[serde(skip_serializing)]
    pub baskets: Vec<Basket>,
}

/// Lines that a part has told someone to ask for again.
#[derive(Clone, Debug, Deserialize)]
pub struct Basket {
    pub since: i64,
    pub items: Vec<Line>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Peer {
    pub peer: usize,
    pub given: i64,
    pub taken: i64,
}

pub fn key(name: &str, part: usize) -> String {
    format!("{name}:{part}")
}

/// The key that has this user's orders, of all the keys of a sale.
pub fn of_user<'a>(keys: &'a [String], user: &str) -> &'a String {
    &keys[crc32fast::hash(user.as_bytes()) as usize % keys.len()]
}

/// The name and the number of parts of the sale that this key is a part of.
pub fn whole_of<'a>(key: &'a str, info: &Info) -> Option<(&'a str, usize)> {
    let name = key.strip_suffix(&format!(":{}", info.rules.part?))?;
    Some((name, info.rules.parts?.try_into().ok()?))
}

/// The keys of the parts of the sale of this name. None if there is no such sale.
pub fn keys(link: &Link, name: &str) -> Result<Vec<String>> {
    let mut probe = Sale {
        link: link.another(None),
        key: String::new(),
    };
    // Any part says how many there are, and the first may be lost or out of reach.
    let mut fault = None;
    for part in 0..PROBES_MAX {
        probe.key = key(name, part);
        let info = probe.try_info();
        match info.map(|info| Some(whole_of(&probe.key, &info?)?.1)) {
            Ok(Some(count)) => return Ok((0..count).map(|part| key(name, part)).collect()),
            Err(error) if error.is::<Transient>() => fault = fault.or(Some(error)),
            // A key of this name may be anything, or be closed to the login.
            _ => {}
        }
    }
    fault.map_or(Ok(Vec::new()), Err)
}

/// The sale's own key or, if that is only their name, those of its parts.
pub fn keys_for(sale: &mut Sale) -> Result<Vec<String>> {
    let own = sale.try_info();
    let mut found = match own {
        Ok(Some(_)) => Vec::new(),
        // The parts need neither the node that their name belongs to, nor a login that covers it.
        _ => keys(&sale.link, &sale.key)?,
    };
    if let Err(error) = own
        && found.is_empty()
        && error.is::<Transient>()
    {
        return Err(error);
    }
    if found.is_empty() {
        found.push(sale.key.clone());
    }
    Ok(found)
}

/// The name and the number of parts of the sale that counts this key as a part, even if it is lost.
pub fn owner<'a>(link: &Link, key: &'a str) -> Option<(&'a str, usize)> {
    let (name, part) = key.rsplit_once(':')?;
    part.parse().ok().filter(|part: &i64| *part < PARTS_MAX)?;
    let keys = keys(link, name).ok()?;
    keys.iter()
        .any(|it| it == key)
        .then_some((name, keys.len()))
}

/// Refuses a key that only has the name of a part.
pub fn expect(key: &str, count: usize, info: Option<Info>) -> Result<Info> {
    let info = info.context("there is no such key")?;
    ensure!(
        whole_of(key, &info).is_some_and(|(_, of)| of == count),
        "it was not made as this part of {count}"
    );
    Ok(info)
}

/// A part's `INFO` and, read after it, all its items.
pub fn flows(sale: &mut Sale, count: usize) -> Result<(Info, Vec<Flow>)> {
    let page = |sale: &Sale, offset: usize| {
        let mut command = sale.command("SECKILL.FLOWS");
        command.arg("OFFSET").arg(offset).arg("COUNT").arg(PAGE_MAX);
        command.arg(&["FORMAT", "JSON"]);
        command
    };
    let mut info = sale.command("SECKILL.INFO");
    info.arg(&["FORMAT", "JSON"]);
    let mut replies = sale.link.pipeline(&[info, page(sale, 0)])?;
    let info: Option<String> = sale.link.read(replies.remove(0))?;
    let info = info.map(|json| read_info(&sale.key, &json)).transpose()?;
    let info = expect(&sale.key, count, info)?;
    let mut json: Option<String> = sale.link.read(replies.remove(0))?;
    let mut flows = Vec::new();
    loop {
        let more: Vec<Flow> = parse(&json.ok_or_else(|| sale.missing())?)?;
        let is_last = more.is_empty() || (flows.len() + more.len()) as i64 >= info.items;
        flows.extend(more);
        if is_last {
            return Ok((info, flows));
        }
        json = sale.link.query(&page(sale, flows.len()))?;
    }
}

/// A sale's items. In a part, each has its allotment in place of its total.
pub fn allotted_items(sale: &mut Sale) -> Result<Vec<Item>> {
    let mut items = sale.items()?;
    let rules = sale.try_info()?.map(|info| info.rules);
    if rules.is_some_and(|rules| rules.part.is_some()) {
        // Both lists have the oldest item first.
        for (item, flow) in items.iter_mut().zip(sale.listed::<Flow>("SECKILL.FLOWS")?) {
            (item.stock.total, item.stock.available) = (flow.allotment, flow.available);
        }
    }
    Ok(items)
}

/// A sale as its owner thinks of it, in one piece or in parts.
pub struct Whole {
    pub name: String,
    /// Also those of the parts that were not found.
    pub keys: Vec<String>,
    /// Its state is `incomplete` if there are such parts.
    pub info: Info,
}

/// Puts the parts of each sale together, and sorts the sales by name.
pub fn join(found: impl IntoIterator<Item = (String, Info)>) -> Vec<Whole> {
    let mut sales = BTreeMap::<_, Vec<_>>::new();
    for (key, info) in found {
        let (name, count) = whole_of(&key, &info).unwrap_or((&key, 1));
        let infos = sales.entry((name.to_owned(), count)).or_default();
        infos.push(info);
    }
    let whole = |((name, count), infos): ((String, usize), Vec<Info>)| {
        let mut info = sum_infos(&infos);
        info.rules.part = None;
        if infos.len() < count {
            info.state = "incomplete".into();
        }
        let keys = match count {
            1 => vec![name.clone()],
            _ => (0..count).map(|part| key(&name, part)).collect(),
        };
        Whole { name, keys, info }
    };
    sales.into_iter().map(whole).collect()
}

/// The parts' counters added up, with the rules of the first. Unless one is damaged or frozen, its
/// state is `mixed` if theirs differ.
pub fn sum_infos<'a>(infos: impl IntoIterator<Item = &'a Info>) -> Info {
    // A part that has never been read has no state.
    let mut infos = infos.into_iter().filter(|info| !info.state.is_empty());
    let first = infos.next().cloned().unwrap_or_default();
    infos.fold(first, |mut sum, info| {
        add(&mut sum.stock, &info.stock);
        sum.items = sum.items.max(info.items);
        sum.buyers += info.buyers;
        sum.orders += info.orders;
        sum.events += info.events;
        sum.trimmed += info.trimmed;
        sum.kept.placed += info.kept.placed;
        sum.kept.confirmed += info.kept.confirmed;
        sum.kept.cancelled += info.kept.cancelled;
        sum.kept.expired += info.kept.expired;
        sum.kept.refunded += info.kept.refunded;
        sum.damaged |= info.damaged;
        sum.rules.frozen |= info.rules.frozen;
        if sum.damaged != 0 {
            sum.state = "damaged".into();
        } else if sum.rules.frozen != 0 {
            sum.state = "frozen".into();
        } else if sum.state != info.state {
            sum.state = "mixed".into();
        }
        sum
    })
}

/// Each item once, with its units in all parts.
pub fn sum_items<'a>(items: impl IntoIterator<Item = &'a Item>) -> Vec<Item> {
    let (mut sums, mut places) = (Vec::<Item>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(&item.item).or_insert(sums.len());
        match sums.get_mut(place) {
            Some(sum) => add(&mut sum.stock, &item.stock),
            None => sums.push(item.clone()),
        }
    }
    sums
}

fn add(sum: &mut Stock, stock: &Stock) {
    sum.total += stock.total;
    sum.available += stock.available;
    sum.held += stock.held;
    sum.sold += stock.sold;
}
