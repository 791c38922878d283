use testkit::{Server, wait_until};

#[test]
fn counts_answers_transitions_and_sales() {
    let server = Server::start();
    let mut client = server.client();
    let lines = [
        "BUY s a",
        "STOCK.SET s 2",
        "BUY s a",
        "BUY s a",
        "BUY s b",
        "BUY s c FORMAT JSON",
        "CHECK s d",
        "CONFIRM s USER a",
        "REFUND s USER a",
        "CANCEL s USER b",
        "CANCEL s ORDER x",
        "CONFIG s HOLD 1ms",
        "BUY s e",
    ];
    for line in lines {
        client.reply(&format!("SECKILL.{line}"));
    }
    wait_until("the hold has expired", || {
        client.info("seckill", "seckill_orders_expired") == "1"
    });
    client.ok("COPY s t");
    let expected = [
        ("answers_no_sale", 1),
        ("answers_ok", 9),
        ("answers_duplicate", 1),
        ("answers_sold_out", 2),
        ("answers_all_held", 0),
        ("orders_placed", 3),
        ("orders_confirmed", 1),
        ("orders_refunded", 1),
        ("orders_cancelled", 1),
        ("ids_voided", 1),
        ("sales", 2),
        ("damaged_sales", 0),
        ("expiry_backlog", 0),
    ];
    for (field, count) in expected {
        assert_eq!(
            client.info("seckill", &format!("seckill_{field}")),
            count.to_string(),
            "{field}"
        );
    }
    client.ok("FLUSHALL");
    wait_until("the sales are freed", || {
        client.info("seckill", "seckill_sales") == "0"
    });
}

#[test]
fn warns_while_the_eviction_policy_could_drop_a_sale() {
    let server = Server::with(&["maxmemory 1gb", "maxmemory-policy allkeys-lru"]);
    let mut client = server.client();
    for (policy, warning) in [
        ("allkeys-lru", "can evict a sale with all"),
        ("volatile-ttl", "can evict a sale that has a TTL"),
    ] {
        client.ok(&format!("CONFIG SET maxmemory-policy {policy}"));
        assert_eq!(client.info("seckill", "seckill_eviction_risk"), "1");
        assert!(client.info("seckill", "seckill_warning").contains(warning));
        assert_eq!(server.log().matches(warning).count(), 1);
    }
    client.ok("CONFIG SET maxmemory-policy noeviction");
    assert_eq!(client.info("seckill", "seckill_eviction_risk"), "0");
    assert_eq!(client.info("seckill", "seckill_warning"), "");
}
