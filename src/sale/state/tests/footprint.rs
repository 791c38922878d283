//! `MEMORY USAGE` is true of each part of a sale, and what is no longer needed is given back.

use super::{NOW, repeated, sale_after};
use crate::sale::state::Sale;
use crate::sale::terms::{Line, Name, Record};

/// Compares what each part says that it takes with what dropping it frees.
macro_rules! assert_true_to {
    ($percent:literal, $($part:expr),*) => {$(
        let part = std::mem::take(&mut $part);
        let said = part.heap_bytes() as i64;
        let freed = -allocation_counter::measure(|| drop(part)).bytes_current;
        let is_close = freed > 0 && (said - freed).abs() * 100 <= freed * $percent;
        assert!(is_close, "{} says {said} of {freed} bytes", stringify!($part));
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

    let mut part = sale_of(&[
        "CREATE PART 0 PARTS 2",
        &repeated(300, "STOCK.SET 9 ITEM #\nGIVE 1 1 ITEM #\nALONE YES ITEM #"),
    ]);
    (0..300).for_each(|item| part.note_demand(Line { item, qty: 1 }, NOW));
    assert_true_to!(2, part.demand);
    assert_true_to!(10, part.flows);
}

#[test]
fn the_parts_add_up() {
    let sale = Box::new(busy_sale());
    let said = sale.memory_bytes() as i64;
    let freed = -allocation_counter::measure(|| drop(sale)).bytes_current;
    assert!((said - freed).abs() < freed / 50, "{said} of {freed} bytes");
}

#[test]
fn removed_quotas_leave_nothing_behind() {
    let (make, remove) = (
        repeated(16, "QUOTA # 99 PERUSER EVERY 1d FROM 100000000000"),
        repeated(16, "QUOTA # NONE"),
    );
    let rounds = repeated(100, &format!("{make}\nBUY ann ORDER #\n{remove}"));
    let mut sale = sale_of(&["STOCK.SET 100 LIMIT NONE", &rounds]);
    assert!(!sale.quotas().have_periods());
    let before = sale.buyers.heap_bytes();
    sale.drop_events_to(sale.event_count() / 2);
    let after = sale.buyers.heap_bytes();
    assert!(after < before / 10, "{after} of {before} bytes");
}
