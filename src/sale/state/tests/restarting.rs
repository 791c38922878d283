//! What a server asks of a sale when it starts, or changes its role.

use super::{NOW, SHOP, sale_after};
use crate::sale::terms::{Name, Record};

#[test]
fn a_sale_has_reached_no_cursor_of_its_future() {
    let mut sale = sale_after(SHOP);
    let (older, id) = (sale.clone(), Name(b"later"));
    sale.take(Record::Voided { at: NOW, id });
    let newest = sale.cursor(sale.event_count());
    assert!(sale.has_reached(&newest) && !older.has_reached(&newest));

    sale.drop_events_to(sale.event_count());
    assert!(sale.has_reached(&older.cursor(1)));
}

#[test]
fn only_a_freeze_that_is_not_logged_is_dropped() {
    for (script, is_logged) in [("CREATE", false), ("CREATE FROZEN YES", true)] {
        let mut sale = sale_after(script);
        sale.freeze();
        assert!(sale.rules().frozen);
        assert_eq!(sale.owes_freeze(), !is_logged);
        sale.drop_owed_freeze();
        assert_eq!(
            (sale.rules().frozen, sale.owes_freeze()),
            (is_logged, false)
        );
    }
}
