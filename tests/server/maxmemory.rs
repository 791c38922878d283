//! At `maxmemory`, what settles, frees or stops a sale works, and nothing new is started.

use testkit::{Client, Server, wait_until};

use crate::sample::{held, script};

fn out_of_memory(setup: &[&str]) -> (Server, Client) {
    let server = Server::start();
    let mut client = server.client();
    script(&mut client, "s", setup);
    client.ok("CONFIG SET maxmemory 1");
    (server, client)
}

#[test]
fn nothing_is_added_and_everything_settles() {
    let (_server, mut client) = out_of_memory(&[
        "STOCK.SET $ 99 LIMIT NONE QUEUE 5",
        "BUY $ a ORDER a QTY 3",
        "BUY $ b ORDER b QTY 3",
        "CANCEL $ ORDER void",
        "QUOTA $ all 50",
        "ACCESS $ BAN bot",
        "CONFIG $ HOLD 50ms",
        "BUY $ c",
    ]);
    wait_until("the hold has expired", || held(&mut client, "s") == 0);
    let lines = [
        "BUY $ d -> OOM",
        "MBUY $ USERS d -> OOM",
        "JOIN $ d ORDER d -> OOM",
        "IMPORT $ d CONFIRMED -> OOM",
        "ADOPT $ TRIMMED 1 -> OOM",
        "STOCK.SET t 1 -> OOM",
        "SETSTOCK t 1 -> OOM",
        "CREATE t -> OOM",
        "STOCK.ADD $ 1 ID r -> OOM",
        "CANCEL $ ORDER new -> OOM",
        "AMEND $ ORDER b QTY 4 -> OOM",
        "AMEND $ ORDER b DATA more -> OOM",
        "QUOTA $ more 1 -> OOM",
        "ACCESS $ INVITE d -> OOM",
        "ACCESS $ BAN d -> OOM",
        "CHECK $ d",
        "AMEND $ ORDER b QTY 2",
        "CANCEL $ ORDER b",
        "CANCEL $ ORDER void",
        "CONFIRM $ ORDER a",
        "REFUND $ ORDER a QTY 1 ID r",
        "REFUND $ ORDER a NORESTOCK",
        "CONFIRM $ USER c LATE",
        "QUOTA $ all 50",
        "QUOTA $ all NONE",
        "ACCESS $ RESET bot",
        "TRIM $ @tip BEFORE 9000000000000",
    ];
    script(&mut client, "s", &lines);
}

#[test]
fn config_can_stop_a_sale_but_cannot_go_on_growing_it() {
    let (_server, mut client) = out_of_memory(&["STOCK.SET $ 5 ITEM a"]);
    let lines = [
        "CONFIG $ LIMIT 1",
        "CONFIG $ LIMIT 2 -> OOM",
        "CONFIG $ ITEM a PAUSED YES",
        "CONFIG $ PAUSED YES",
        "CONFIG $ PAUSED YES",
        "CONFIG $ PAUSED NO -> OOM",
        "CONFIG $ PAUSED NO FROZEN YES -> OOM",
        "CONFIG $ FROZEN YES",
        "CONFIG $ END 1000000000000",
        "CONFIG $ END 900000000000 -> OOM",
        "CONFIG $ END NONE -> OOM",
    ];
    script(&mut client, "s", &lines);
    assert_eq!(client.ok("SECKILL.INFO s")["events"], 6);
}

#[test]
fn a_draw_is_made_and_a_part_moves_no_units() {
    let (_server, mut client) = out_of_memory(&[
        "STOCK.SET $ 1 QUEUE 5 DRAW 9000000000000",
        "JOIN $ a ORDER a -> WAITING",
        "CONFIG $ DRAW 100000000000",
        "CREATE p:0 PART 0 PARTS 2",
        "STOCK.SET p:0 5",
        "ALONE p:0 YES",
    ]);
    let lines = [
        "DRAW $ seed",
        "CONFIRM $ ORDER a",
        "GIVE p:0 1 1 -> OOM",
        "TAKE p:0 1 1 -> OOM",
        "ALONE p:0 NO",
        "ALONE p:0 YES -> OOM",
    ];
    script(&mut client, "s", &lines);
}
