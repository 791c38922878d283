use testkit::{Client, Server};

use crate::sample::{EVERY_COMMAND, WRITES, run_any};

fn user(server: &Server, rules: &str) -> Client {
    let mut client = server.client();
    client.ok(&format!("ACL SETUSER tested reset on >secret {rules}"));
    client.ok("AUTH tested secret");
    client
}

/// Which of [`EVERY_COMMAND`] the user may run on `key`.
fn allowed(client: &mut Client, key: &str) -> Vec<&'static str> {
    let may_run = |line: &&str| match run_any(client, key, line) {
        Ok(()) => true,
        Err(error) if error.starts_with("NOPERM") => false,
        Err(error) => panic!("{line}: {error}"),
    };
    EVERY_COMMAND.into_iter().filter(may_run).collect()
}

#[test]
fn a_storefront_can_buy_but_not_set_stock() {
    let server = Server::start();
    server.client().ok("SECKILL.STOCK.SET sale:1 5");
    let mut storefront = user(&server, "~sale:* +seckill.buy +seckill.check");
    assert_eq!(
        allowed(&mut storefront, "sale:1"),
        ["SECKILL.BUY $ u ORDER o", "SECKILL.CHECK $ u"]
    );
    assert_eq!(allowed(&mut storefront, "other"), [""; 0]);
}

/// docs/operating.md warns of this.
#[test]
fn denying_a_command_by_name_leaves_its_alias() {
    let server = Server::start();
    let mut client = user(&server, "~* +@all -seckill.stock.set");
    assert!(client.error("SECKILL.STOCK.SET s 1").starts_with("NOPERM"));
    client.ok("SECKILL.SETSTOCK s 1");
}

#[test]
fn read_only_key_patterns_allow_exactly_the_reads() {
    let server = Server::start();
    assert_eq!(
        allowed(&mut user(&server, "%R~* +@all"), "s"),
        EVERY_COMMAND[WRITES..]
    );
}

#[test]
fn categories_work_where_the_server_lets_a_module_set_them() {
    let server = Server::start();
    let without_writes = allowed(&mut user(&server, "~* +@all -@write"), "s");
    if server.redis_version() < (7, 2) {
        assert_eq!(
            without_writes, EVERY_COMMAND,
            "docs/operating.md warns of this"
        );
        return;
    }
    assert_eq!(without_writes, EVERY_COMMAND[WRITES..]);
    assert_eq!(
        allowed(&mut user(&server, "~* +@read"), "s"),
        EVERY_COMMAND[WRITES..]
    );
    if server.redis_version() >= (7, 4) {
        assert_eq!(
            allowed(&mut user(&server, "~* +@seckill"), "s"),
            EVERY_COMMAND
        );
    }
}

#[test]
fn nobody_can_call_the_internal_commands() {
    let server = Server::start();
    let mut client = server.client();
    for command in ["SECKILL.APPLY", "SECKILL.LOAD"] {
        let line = format!("{command} s payload");
        assert!(client.error(&line).contains("is internal"));
        client.ok("MULTI");
        client.ok(&line);
        assert!(client.reply("EXEC").to_string().contains("is internal"));
        let script = format!("return redis.call('{command}', KEYS[1], 'payload')");
        assert!(
            client
                .call_args(&["EVAL", &script, "1", "s"])
                .unwrap_err()
                .contains("not allowed from script")
        );
    }
    assert_eq!(client.ok("DBSIZE"), 0);
}
