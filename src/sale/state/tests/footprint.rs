//! `MEMORY USAGE` is true of each part of a sale, and what is no longer needed is given back.

use super::{NOW, repeated, sale_after};
use crate::sale::limits::ITEM_QUOTAS_MAX;
use crate::sale::state::{Lull, Sale};
use crate::sale::terms::{Line, Lines, LinesBuffer, Name, Record};

/// Compares what a part says that it takes with what dropping it frees.
#[track_caller]
fn assert_is_true_to<T>(percent: i64, part: T, size: fn(&T) -> usize) {
    let (name, said) = (std::any::type_name::<T>(), size(&part) as i64);
    let freed = -allocation_counter::measure(|| drop(part)).bytes_current;
    let is_close = freed > 0 && (said - freed).abs() * 100 <= freed * percent;
    assert!(is_close, "{name} says {said} of {freed} bytes");
}

macro_rules! assert_true_to {
    ($percent:literal, $($part:expr),*) => {$(
        assert_is_true_to($percent, std::mem::take(&mut $part), |part| part.heap_bytes());
    )*};
}

fn sale_of(parts: &[&str]) -> Sale {
    sale_after(&parts.join("\n"))
}

fn busy_sale() -> Sale {
    let mut sale = sale_of(&[
        "CREATE LIMIT NONE HOLD 1h QUEUE 9999",
        &repeated(300, "STOCK.SET 9 ITEM #"),
        &repeated(
            300,
            "QUOTA #### 9 ITEM #\nQUOTA d# 99 ITEM # PERUSER EVERY 1d FROM 100000000000",
        ),
        &repeated(300, "BUY # ORDER a# ITEM # 1\nBUY ann ORDER b# ITEM # 1"),
        &repeated(300, "AMEND ORDER a# DATA ####\nAMEND ORDER b# ITEM # 2"),
        &repeated(300, "JOIN # ORDER w# ITEM # 9\nCANCEL ORDER v#"),
        &repeated(300, "ACCESS BAN ## ###\nACCESS RESET ##"),
    ]);
    sale.drop_events_to(1800);
    for id in 1..100 {
        sale.take(Record::Epoch(id));
        let id = Name(&[b'0' + id as u8 / 10, b'0' + id as u8 % 10]);
        sale.take(Record::Voided { at: NOW, id });
    }
    sale
}

#[test]
fn each_part_knows_its_size() {
    let mut sale = busy_sale();
    assert_true_to!(0, sale.orders, sale.deadlines, sale.epochs, sale.access);
    assert_true_to!(0, sale.order_ids, sale.event_ids, sale.accounts.items);
    assert_true_to!(2, sale.journal, sale.buyers);
    assert_true_to!(2, sale.accounts.quotas, sale.accounts.lists);

    let mut part = busy_part();
    assert_true_to!(2, part.demand);
    assert_true_to!(10, part.flows);
}

fn busy_part() -> Sale {
    let mut part = sale_of(&[
        "CREATE PART 0 PARTS 2",
        &repeated(300, "STOCK.SET 9 ITEM #\nGIVE 1 1 ITEM #\nALONE YES ITEM #"),
    ]);
    (0..300).for_each(|item| {
        let line = Line { item, qty: 1 };
        part.demand.count(line, NOW);
        part.demand
            .remember(Lines::pack([line], &mut LinesBuffer::new()), NOW);
    });
    part
}

#[test]
fn the_parts_add_up() {
    for sale in [busy_sale(), busy_part()].map(Box::new) {
        assert_is_true_to(2, sale, |sale| sale.memory_bytes());
    }
}

#[test]
fn quotas_know_the_size_of_their_lists_and_count_only_shared_stock() {
    let names = repeated(500, "ITEM #").replace('\n', " ");
    let quotas = repeated(16, "QUOTA # 9 PERUSER NAMES").replace("NAMES", &names);
    let stock = ["CREATE", &repeated(500, "STOCK.SET 1 ITEM #")].join("\n");
    let mut unsold = sale_of(&[&stock, &quotas]);
    let sold = sale_of(&[&stock, &repeated(1, "BUY ann ITEM # 1"), &quotas]);
    assert_eq!(sold.quotas().heap_bytes(), unsold.quotas().heap_bytes());
    assert_true_to!(1, unsold.accounts.quotas);
}

#[test]
fn a_journal_without_amendments_knows_its_size_exactly() {
    let mut sale = sale_of(&["CREATE", &repeated(999, "CANCEL ORDER #")]);
    assert_true_to!(0, sale.journal);
}

#[test]
fn removed_quotas_leave_no_more_than_a_user_s_orders_could_need() {
    let every = "99 PERUSER EVERY 1d FROM 100000000000";
    let make = repeated(ITEM_QUOTAS_MAX - 1, &format!("QUOTA # {every}"));
    let remove = repeated(ITEM_QUOTAS_MAX - 1, "QUOTA # NONE");
    let mut sale = sale_of(&[
        &format!("STOCK.SET 99 LIMIT NONE\nQUOTA stays {every}"),
        &repeated(32, "BUY ann ORDER early#"),
        &repeated(33, &format!("{make}\nBUY ann ORDER #\n{remove}")),
    ]);
    // The quotas that are gone have left 495 sums.
    let mut size_with = |orders| {
        while sale.orders.kept() > orders {
            sale.drop_events_to(sale.trimmed_count() + 1);
        }
        sale.buyers.heap_bytes()
    };
    let sizes = [size_with(65), size_with(30)];
    assert!(sizes[1] < sizes[0] / 10, "{sizes:?}");
    let quota = sale.quotas().find(Name(b"stays")).unwrap();
    assert_eq!(sale.quota_used(quota, Some(Name(b"ann")), NOW), Some(30));
}

#[test]
fn no_win_is_dated_once_the_last_period_is_gone() {
    let quota = "QUOTA daily 9 EVERY 1d FROM 100000000000";
    assert!(sale_of(&["CREATE", quota]).quotas().have_periods());
    let removed = sale_of(&["CREATE", quota, "QUOTA daily NONE"]);
    assert!(!removed.quotas().have_periods());
}

#[test]
fn units_know_their_size() {
    let names = |row| String::from_iter((0..1000).map(|n| format!(" {row}-{n}")));
    let rows = (0..9).map(|row| format!("UNIT ADD ROW {row} NAMES{}", names(row)));
    let mut hall = sale_after(&Vec::from_iter(rows).join("\n"));
    let mut table = Box::new(std::mem::take(hall.accounts.items.units_mut(0)));
    assert_true_to!(0, table);

    let mut legs = sale_after(&repeated(300, "UNIT ITEM # ADD NAMES a"));
    assert_true_to!(1, legs.accounts.items);
}

#[test]
fn a_regular_s_unnamed_orders_and_a_quota_s_gains_are_counted() {
    let orders = repeated(500, "BUY ann\nCANCEL USER ann");
    let mut regular = sale_of(&["STOCK.SET 1 LIMIT NONE", &orders]);
    assert_true_to!(10, regular.buyers);

    let quota = "QUOTA daily 9 EVERY 1d FROM 100000000000 ITEM first";
    let items = repeated(500, "ITEM #").replace('\n', " ");
    let stock = repeated(500, "STOCK.SET 1 ITEM #");
    let mut grown = sale_of(&[
        "STOCK.SET 1 ITEM first",
        &stock,
        quota,
        &format!("{quota} {items}"),
    ]);
    assert_true_to!(10, grown.accounts.quotas);
}

#[test]
fn the_lists_count_their_indexes_and_their_lull() {
    let joins = (1..=300).map(|n| format!("STOCK.SET 0 ITEM {n}\nJOIN {n} ORDER {n} ITEM {n} {n}"));
    let mut sale = sale_of(&[
        "CREATE LIMIT NONE QUEUE 999",
        &Vec::from_iter(joins).join("\n"),
    ]);
    let busy_lull = || {
        let mut lull = Box::new(Lull::new(NOW, None));
        lull.items.extend(0..300);
        lull.freed.extend((0..300).map(|quota| (quota, 1)));
        lull
    };
    assert_is_true_to(15, busy_lull(), |lull| lull.heap_bytes());
    *sale.lists().lull() = Some(busy_lull());
    assert_true_to!(3, sale.accounts.lists);
}
