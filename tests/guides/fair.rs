//! The shell lines of docs/fair-sales.md, run as they are printed there.

use std::fs::{self, File};
use std::process::Command;

use testkit::{Background, Server, output, server_binary, tool, wait_until};

use crate::page::{code_blocks, read};

/// The code blocks of one language under a heading of the guide.
fn blocks(heading: &str, language: &str) -> Vec<String> {
    let guide = read("docs/fair-sales.md");
    let mut sections = guide.split("\n## ");
    let section = sections.find(|text| text.starts_with(heading)).unwrap();
    let blocks = code_blocks(section).into_iter();
    let wanted = blocks.filter(|block| block.0 == language);
    wanted.map(|block| block.1.to_owned()).collect()
}

fn send(server: &Server, block: &str) {
    let mut client = server.client();
    for command in block.lines().filter_map(|line| line.strip_prefix("> ")) {
        client.call(command).unwrap();
    }
}

/// A shell in the server's folder, whose `seckill` and `redis-cli` talk to that server.
fn shell(server: &Server, script: &str) -> Command {
    let programs = r#"set -eo pipefail
        seckill() { "$TOOL" --url "$URL" "$@"; }
        redis-cli() { command "$CLI" -u "$URL" "$@"; }"#;
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("{programs}\n{script}")])
        .current_dir(server.dir())
        .env("TOOL", tool())
        .env("CLI", server_binary().with_file_name("redis-cli"))
        .env("URL", server.url());
    bash
}

#[test]
fn the_reader_announces_each_offer_once_over_a_restart() {
    let server = Server::start();
    let mut client = server.client();
    send(&server, &blocks("A waiting list", "redis")[0]);
    let messages = server.dir().join("messages");
    let mut expected = String::from("raj: order W2 is ready to pay\n");

    for user in ["ann", "bo"] {
        let log = File::options().create(true).append(true).open(&messages);
        let mut reader = shell(&server, &blocks("A waiting list", "sh")[0]);
        let mut reader = Background::start(reader.stdout(log.unwrap()));
        let blocked = || server.client().info("clients", "blocked_clients") == "1";
        wait_until("the reader waits", blocked);
        let join = format!("SECKILL.JOIN gig {user} ORDER {user}");
        assert_eq!(client.text(&join), "WAITING");
        client.ok("SECKILL.STOCK.ADD gig 1");

        expected += &format!("{user}: order {user} is ready to pay\n");
        let said = || fs::read_to_string(&messages).unwrap();
        wait_until("it has spoken", || said().len() >= expected.len());
        assert_eq!(said(), expected);
        wait_until("it waits again", blocked);
        client.ok("CLIENT KILL TYPE normal");
        wait_until("it ends with its connection", || !reader.is_running());
    }
}

/// Follows the recipe with these further entrants. Gives what the buyer's check prints, and the
/// users in the order in which they are served.
fn raffle(others: &[String]) -> (String, Vec<String>) {
    let server = Server::start();
    let mut client = server.client();
    let [enter, close] = &blocks("A raffle", "redis")[..] else {
        panic!("the recipe has changed");
    };
    send(&server, enter);
    for user in others {
        let join = client.call_args(&["SECKILL.JOIN", "shoes", user, "ORDER", user]);
        assert_eq!(join, Ok("WAITING".into()));
    }
    send(&server, close);
    let steps = blocks("A raffle", "sh");
    let mut printed: Vec<_> = (steps.iter())
        .map(|step| output(&mut shell(&server, step)))
        .collect();

    client.ok("SECKILL.STOCK.ADD shoes 1000");
    wait_until("all are served", || {
        client.ok("SECKILL.INFO shoes")["waiting"] == 0
    });
    let page = client.ok("SECKILL.EVENTS shoes 0 COUNT 1000");
    let served = (page["events"].as_array().unwrap().iter())
        .filter(|event| event["type"] == "placed")
        .map(|event| event["order"]["user"].as_str().unwrap().to_owned());
    (printed.pop().unwrap(), served.collect())
}

fn users(ranking: &str) -> Vec<&str> {
    let lines = ranking.lines();
    lines
        .map(|line| line.split_once("  - ").unwrap().1)
        .collect()
}

#[test]
fn the_buyers_check_prints_what_the_guide_shows() {
    let (ranking, served) = raffle(&[]);
    assert_eq!(ranking, blocks("A raffle", "text")[0]);
    assert_eq!(users(&ranking), served);
}

#[test]
fn the_buyers_check_agrees_with_the_module_whatever_the_names() {
    let odd = [
        " lead", "trail ", "a\\nb", "%s", "-n", "=1+1", "\"q\", x", "李雷", "🛒", "*",
    ];
    let plain = (0..90).map(|n| format!("user-{n}"));
    let others: Vec<_> = plain.chain(odd.map(String::from)).collect();
    let (ranking, served) = raffle(&others);
    assert_eq!(served.len(), others.len() + 3);
    assert_eq!(users(&ranking), served);
}
