//! A fault inside the module stops one sale and never the server.
//!
//! The faults are made by misspelling one name in a copy of the module's file, so the code under
//! test is the code that ships.

use std::fs;

use regex::bytes::Regex;
use testkit::{Client, Server, module_path};

/// A server with a good sale at `s` and at `t`, whose module no longer knows `name`.
fn server_whose_module_lacks(name: &str) -> Server {
    let mut server = Server::without_module(&[]);
    server.shut_down();
    let module = server.dir().join("module.so");
    fs::copy(module_path(), &module).unwrap();
    server.configure(&format!("loadmodule {module:?}"));
    server.launch();
    server.client().ok("SECKILL.STOCK.SET s 5");
    server.client().ok("SECKILL.STOCK.SET t 5");
    server.shut_down();

    let (good, name_regex) = (fs::read(&module).unwrap(), regex::escape(name) + r"\x00");
    let misspelt = format!("{}?\0", &name[..name.len() - 1]);
    let bad = Regex::new(&name_regex)
        .unwrap()
        .replace_all(&good, misspelt.as_bytes());
    assert!(*bad != *good, "the module does not hold {name}");
    fs::write(&module, bad).unwrap();
    server.launch();
    server
}

#[track_caller]
fn assert_only_s_has_stopped(server: &Server) {
    let mut client = server.client();
    assert!(
        client
            .error("SECKILL.BUY s next")
            .starts_with("ERR sale is damaged")
    );
    assert_eq!(client.info("seckill", "seckill_damaged_sales"), "1");
    assert!(
        server
            .log()
            .contains("key 's': a write broke off or did not replicate")
    );
    client.ok("SECKILL.CHECK t next");
}

#[test]
fn a_panic_in_a_read_gives_an_error_and_harms_nothing() {
    let server = server_whose_module_lacks("RedisModule_ReplyWithMap");
    let mut client = server.client();
    assert!(
        client
            .error("SECKILL.INFO s")
            .starts_with("ERR internal error")
    );
    assert!(server.log().contains("caught an internal error"));
    client.ok("SECKILL.BUY s u");
}

#[test]
fn a_reply_that_breaks_off_is_filled_up_with_errors() {
    let server = server_whose_module_lacks("RedisModule_ReplyWithNull");
    let mut client = Client::resp2(server.port()).unwrap();
    let details = client.reply("SECKILL.CHECK s u FORMAT MAP");
    let details = details.as_array().unwrap();
    assert_eq!(details[..2], ["status", "OK"]);
    assert!(details.last().unwrap()["error"].is_string(), "{details:?}");
    assert_eq!(client.ok("PING"), "PONG");
}

#[test]
fn a_panic_in_a_write_damages_its_sale_and_logs_what_was_done() {
    let mut server = server_whose_module_lacks("RedisModule_ReplyWithMap");
    let error = server.client().error("SECKILL.BUY s u FORMAT MAP");
    assert!(error.starts_with("ERR internal error"), "{error}");
    assert_only_s_has_stopped(&server);

    server.restart();
    assert_eq!(server.client().text("SECKILL.BUY s u"), "DUPLICATE");
}

#[test]
fn a_write_that_does_not_replicate_damages_its_sale() {
    let server = server_whose_module_lacks("SECKILL.APPLY");
    server.client().reply("SECKILL.BUY s u");
    assert_only_s_has_stopped(&server);
}
