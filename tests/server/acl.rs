use serde_json::Value;
use testkit::{Client, Server};

use crate::sample::{EVERY_COMMAND, WRITES, await_expiry, digest, run_any};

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

/// The commands that change nothing and show no secret.
fn plain_reads() -> Vec<&'static str> {
    let reads = EVERY_COMMAND[WRITES..].iter().copied();
    reads.filter(|line| !line.contains("REVEAL")).collect()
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

/// The errors that a line meets in each way that it can be sent. A user needs the right to those.
fn errors_in_every_way(server: &Server, client: &mut Client, line: &str) -> Vec<String> {
    let library = "#!lua name=relay
        redis.register_function('relay', function(_, args) return redis.call(unpack(args)) end)";
    let loaded = server
        .client()
        .call_args(&["FUNCTION", "LOAD", "REPLACE", library]);
    loaded.unwrap();
    let words = Vec::from_iter(line.split(' '));
    let mut answers = vec![client.call(line)];
    for script in [
        ["EVAL", "return redis.call(unpack(ARGV))"],
        ["EVAL", "#!lua\nreturn redis.call(unpack(ARGV))"],
        ["FCALL", "relay"],
    ] {
        answers.push(client.call_args(&[&script[..], &["1", words[1]], &words].concat()));
    }
    client.ok("MULTI");
    let (queued, done) = (client.call(line), client.call("EXEC"));
    let in_place = |replies: Value| match replies[0]["error"].as_str() {
        Some(error) => Err(error.to_owned()),
        None => Ok(replies),
    };
    answers.push(queued.and(done).and_then(in_place));
    answers.into_iter().filter_map(Result::err).collect()
}

#[track_caller]
fn assert_denied(server: &Server, client: &mut Client, line: &str) {
    let errors = errors_in_every_way(server, client, line);
    let is_denial = |error: &&String| error.contains("NOPERM") || error.contains("ACL failure");
    assert_eq!(
        errors.iter().filter(is_denial).count(),
        5,
        "{line}: {errors:?}"
    );
}

#[test]
fn an_alias_needs_the_right_to_its_command() {
    let server = Server::start();
    for (alias, command, rest) in [
        ("setstock", "stock.set", " 1"),
        ("addstock", "stock.add", " 1"),
        ("getstock", "stock.get", ""),
    ] {
        let line = format!("SECKILL.{alias} s{rest}");
        let by_name = format!("~s +@connection +@scripting +@transaction +seckill.{alias}");
        for rules in [format!("~* +@all -seckill.{command}"), by_name.clone()] {
            let (mut client, before) = (user(&server, &rules), digest(&mut server.client(), "s"));
            assert_denied(&server, &mut client, &line);
            assert!(client.error(&line).contains(command));
            assert_eq!(digest(&mut server.client(), "s"), before);
        }
        let mut client = user(&server, &format!("{by_name} +seckill.{command}"));
        assert_eq!(errors_in_every_way(&server, &mut client, &line), [""; 0]);
    }
}

#[test]
fn a_user_without_writes_changes_no_sale_in_any_way() {
    let server = Server::start();
    let mut operator = server.client();
    operator.ok("SECKILL.STOCK.SET s 5");
    let before = digest(&mut operator, "s");
    for rules in ["~* +@all -@write", "~s +@all -@write -@dangerous +set"] {
        let mut client = user(&server, rules);
        let mut reads = allowed(&mut client, "s");
        reads.retain(|line| !line.contains("REVEAL"));
        assert_eq!(reads, plain_reads());
        for line in &EVERY_COMMAND[..WRITES] {
            assert_denied(&server, &mut client, &line.replace('$', "s"));
        }
        assert_eq!(
            errors_in_every_way(&server, &mut client, "SECKILL.GETSTOCK s"),
            [""; 0]
        );
    }
    assert_eq!(digest(&mut operator, "s"), before);
}

/// On Redis 7.0 the module has to tell these from a user without writes.
#[test]
fn a_user_who_is_denied_other_things_still_writes() {
    let server = Server::start();
    server.client().ok("SECKILL.STOCK.SET s 5");
    for rules in [
        "~* +@all -@dangerous",
        "~s +@all -@keyspace -@list",
        "~s +@connection +@scripting +@transaction +seckill.buy",
        "~other +@all (~s +@all)",
    ] {
        let errors = errors_in_every_way(&server, &mut user(&server, rules), "SECKILL.BUY s u");
        assert_eq!(errors, [""; 0], "{rules}");
    }
}

#[test]
fn the_timer_needs_no_user_s_rights() {
    let server = Server::start();
    let mut client = user(&server, "~* +@all");
    client.ok("ACL SETUSER default -@write");
    client.ok("SECKILL.STOCK.SET s 1 HOLD 1ms");
    client.ok("SECKILL.BUY s u");
    await_expiry(&mut client, "s");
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
    if server.redis_version() < (7, 2) {
        return assert_eq!(
            allowed(&mut user(&server, "~* +@read +@write"), "s"),
            [""; 0]
        );
    }
    for rules in ["~* +@read", "~* +@all -@write -@dangerous"] {
        assert_eq!(allowed(&mut user(&server, rules), "s"), plain_reads());
    }
    assert_eq!(
        allowed(&mut user(&server, "~* +@read +seckill.reveal"), "s"),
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
