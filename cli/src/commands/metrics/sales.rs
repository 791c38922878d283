//! The series about sales, their items and their copies in SQL, as far as there is room.

use anyhow::Result;

use super::Options;
use super::page::{Name, Page};
use crate::redis::model::{Item, Stock};
use crate::redis::parts::{self, Whole};
use crate::redis::sale::Sale;
use crate::sql::{Access, Database};

const STATE: Name = ("sale_state", "1, with the sale's state as a label");
const FROZEN: Name = ("sale_frozen", "1 if the sale or a part of it is frozen");
const UNITS: Name = ("sale_units", "The sale's stock");
const ORDERS: Name = ("sale_orders", "The orders that are not trimmed");
const NEW_ORDERS: Name = ("sale_new_orders", "The orders that the sale has taken");
const SALE_SERIES: usize = 12;

const COPIED: Name = ("sync_copied_events", "The events that sync has copied");
const LAG: Name = ("sync_lag_events", "The events that sync has yet to copy");
const REFUSED: Name = ("sync_refused_events", "The events that your tables refuse");
const SYNC_SERIES: usize = 3;

const ITEM_UNITS: Name = ("item_units", "The item's stock");
const ITEM_WAITING: Name = ("item_waiting_orders", "The orders that wait for the item");
const ITEM_SERIES: usize = 4;

const DATABASE_UP: Name = ("database_up", "1 if sync's tables can be read");
const OMITTED: Name = ("omitted_series", "The series that were left out");

pub fn report(page: &mut Page, sale: &mut Sale, mut wholes: Vec<Whole>, options: &Options) {
    let of_items = |whole: &Whole| ITEM_SERIES * whole.info.items as usize;
    let each = SALE_SERIES + options.database.as_ref().map_or(0, |_| SYNC_SERIES);
    wholes.sort_by_key(|whole| whole.info.state == "ended");
    let left_out = wholes.split_off(wholes.len().min(options.max_series / each));
    let mut omitted: usize = left_out.iter().map(|whole| each + of_items(whole)).sum();
    let mut room = options.max_series - each * wholes.len();

    for Whole { name, info, .. } in &wholes {
        page.gauge(STATE, &[("sale", name), ("state", &info.state)], 1);
        page.gauge(FROZEN, &[("sale", name)], info.rules.frozen);
    }
    // The sum of some parts would look like a loss of stock, and then like a rush of orders.
    wholes.retain(|whole| whole.info.state != "incomplete");
    for whole in &wholes {
        report_sale(page, whole);
        let mut items = None;
        if of_items(whole) <= room {
            items = page.unless_failed("the items", read_items(sale, whole));
            // A server that has just hung would use up the timeout for each further sale.
            room = items.as_ref().map_or(0, |_| room - of_items(whole));
        }
        match items {
            Some(items) => report_items(page, whole, &items),
            None => omitted += of_items(whole),
        }
    }
    if let Some(url) = &options.database {
        let result = report_sync(page, url, &wholes);
        let is_up = page.unless_failed("the database", result).is_some();
        page.gauge(DATABASE_UP, &[], is_up.into());
    }
    page.gauge(OMITTED, &[], omitted as i64);
}

fn by_state(stock: &Stock) -> [(&'static str, i64); 3] {
    [
        ("available", stock.available),
        ("held", stock.held),
        ("sold", stock.sold),
    ]
}

fn report_sale(page: &mut Page, Whole { name, info, .. }: &Whole) {
    let sale = ("sale", name.as_str());
    for (state, units) in by_state(&info.stock) {
        page.gauge(UNITS, &[sale, ("state", state)], units);
    }
    for (state, orders) in [
        ("waiting", info.waiting),
        ("placed", info.kept.placed),
        ("confirmed", info.kept.confirmed),
        ("cancelled", info.kept.cancelled),
        ("expired", info.kept.expired),
        ("refunded", info.kept.refunded),
    ] {
        page.gauge(ORDERS, &[sale, ("state", state)], orders);
    }
    page.counter(NEW_ORDERS, &[sale], info.orders);
}

fn read_items(sale: &mut Sale, whole: &Whole) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for key in &whole.keys {
        sale.key.clone_from(key);
        items.extend(sale.items()?);
    }
    Ok(parts::sum_items(&items))
}

fn report_items(page: &mut Page, whole: &Whole, items: &[Item]) {
    // There is no room for items that have come since the sale was read.
    for item in items.iter().take(whole.info.items as usize) {
        let name = ("item", item.item.as_deref().unwrap_or_default());
        let sale = ("sale", whole.name.as_str());
        for (state, units) in by_state(&item.stock) {
            page.gauge(ITEM_UNITS, &[sale, name, ("state", state)], units);
        }
        page.gauge(ITEM_WAITING, &[sale, name], item.waiting);
    }
}

fn report_sync(page: &mut Page, url: &str, wholes: &[Whole]) -> Result<()> {
    let mut database = Database::open(url, "", Access::Read)?;
    for Whole { name, keys, info } in wholes {
        let (mut copied, mut refused) = (0, 0);
        for key in keys {
            // A key that is too long for SQL has not been copied.
            if database.turn_to(key).is_ok() {
                copied += database.place()?.map_or(0, |place| place.seq);
                refused += database.pending()?.refused;
            }
        }
        let sale = [("sale", name.as_str())];
        page.gauge(COPIED, &sale, copied);
        // The database was read later.
        page.gauge(LAG, &sale, (info.events - copied).max(0));
        page.gauge(REFUSED, &sale, refused);
    }
    Ok(())
}
