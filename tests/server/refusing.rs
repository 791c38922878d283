//! A server takes no order that a restart or an eviction could silently drop.

use std::fs;

use testkit::{Client, Server, wait_until};

use crate::freezing::{ALWAYS, STATE_FILE, answer, crash, selling};
use crate::holding::assert_error;

#[test]
fn a_transaction_that_a_restart_would_drop_is_refused() {
    let mut server = Server::with(&[ALWAYS, "user default off", "user app on >secret ~* +@all"]);
    let log_in = |server: &Server| {
        let mut client = Client::resp2(server.port()).unwrap();
        client.ok("AUTH app secret");
        wait_until("it has loaded", || client.call("PING").is_ok());
        client
    };
    let mut client = log_in(&server);
    for line in [
        "SECKILL.STOCK.SET s 9",
        "MULTI",
        "SECKILL.BUY s a",
        "SECKILL.BUY s b",
    ] {
        client.ok(line);
    }
    let answers = client.reply("EXEC");
    let is_refused = |at: usize| {
        answers[at]
            .to_string()
            .contains("user default off ~* +@all")
    };
    let sold = [0, 1].into_iter().filter(|&at| !is_refused(at)).count();
    let _ = client.call("SHUTDOWN");
    wait_until("it has stopped", || !server.is_running());
    crash(&mut server);
    let mut client = log_in(&server);
    assert_eq!(client.ok("SECKILL.STOCK.GET s"), (9 - sold).to_string());
    assert_eq!(answer(&mut client), "OK");
}

#[test]
fn no_order_is_taken_while_the_state_file_cannot_be_written() {
    let server = Server::start();
    let obstacle = server.dir().join(format!("{STATE_FILE}.tmp"));
    fs::create_dir(&obstacle).unwrap();
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET s 1");
    assert_error(client.call("SECKILL.BUY s u"), "MISCONF");
    assert!(server.log().contains("cannot write dump.rdb.seckill"));
    fs::remove_dir(obstacle).unwrap();
    wait_until("it sells", || client.call("SECKILL.BUY s u").is_ok());
}

#[test]
fn where_the_server_could_evict_a_sale_it_takes_no_new_order() {
    let server = selling(Server::with(&["maxmemory-policy allkeys-lru"]));
    let mut client = server.client();
    client.ok("SECKILL.BUY s ann ORDER o");
    let assert_refused = |client: &mut Client, line: &str| {
        let error = client.error(&format!("SECKILL.{line}"));
        assert!(
            error.contains("maxmemory-policy noeviction"),
            "{line}: {error}"
        );
    };
    client.ok("CONFIG SET maxmemory 1gb");
    for line in [
        "STOCK.SET new 1",
        "CREATE new",
        "BUY s u",
        "MBUY s USERS u",
        "IMPORT s u CONFIRMED",
    ] {
        assert_refused(&mut client, line);
    }
    assert_eq!(client.ok("EXISTS new"), 0);
    for line in ["BUY s ann ORDER o", "CONFIRM s ORDER o", "REFUND s ORDER o"] {
        client.ok(&format!("SECKILL.{line}"));
    }

    client.ok("CONFIG SET maxmemory-policy volatile-lru");
    client.ok("SECKILL.BUY s u");
    client.ok("EXPIRE s 3600");
    assert_refused(&mut client, "BUY s v");
}
