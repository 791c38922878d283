//! Loading the module, and what the server then knows of its commands.

use serde_json::{Value, json};
use testkit::{Cluster, Server, module_path};

use crate::sample::{EVERY_COMMAND, WRITES, run_any};

const GROWING: &str =
    "STOCK.SET STOCK.ADD SETSTOCK ADDSTOCK CREATE BUY MBUY JOIN IMPORT ADOPT GIVE TAKE";

#[test]
fn module_load_works_and_unload_is_refused() {
    let server = Server::without_module(&["enable-module-command local"]);
    let mut client = server.client();
    let load = ["MODULE", "LOAD", module_path().to_str().unwrap()];
    assert!(client.call_args(&[&load[..], &["typo"]].concat()).is_err());
    assert!(server.log().contains("it takes no arguments, got 1"));

    client.call_args(&load).unwrap();
    assert!(client.call_args(&load).is_err(), "loading twice");
    client.ok("SECKILL.STOCK.SET s 1 HOLD 1ms");
    assert_eq!(client.ok("SECKILL.BUY s u"), "OK");
    assert!(client.error("MODULE UNLOAD seckill").contains("data types"));
    testkit::wait_until("the timer runs", || client.ok("SECKILL.STOCK.GET s") == "1");
}

/// The part of an argument's description that every server reports alike.
fn shape(argument: &Value) -> Value {
    let parts = argument["arguments"]
        .as_array()
        .into_iter()
        .flatten()
        .map(shape);
    let has = |flag: &str| {
        argument[flag] == true
            || argument["flags"]
                .as_array()
                .is_some_and(|flags| flags.contains(&flag.into()))
    };
    json!([
        argument["name"],
        argument["type"],
        argument["token"],
        has("optional"),
        has("multiple"),
        parts.collect::<Value>()
    ])
}

#[test]
fn command_docs_and_info_agree_with_the_manifest() {
    let server = Server::start();
    let mut client = server.client();
    let manifest = seckill::manifest();
    let keyless = ["SECKILL.HELP"];
    assert_eq!(
        manifest.as_object().unwrap().len(),
        EVERY_COMMAND.len() + keyless.len()
    );

    for (index, line) in EVERY_COMMAND.into_iter().enumerate() {
        let name = line.split(' ').next().unwrap();
        let (declared, docs) = (
            &manifest[name],
            &client.ok(&format!("COMMAND DOCS {name}"))[name.to_lowercase()],
        );
        for field in ["summary", "since", "complexity"] {
            assert!(
                docs[field].is_string() && docs[field] == declared[field],
                "{name} {field}"
            );
        }
        assert_eq!(shape(docs)[5], shape(declared)[5], "{name}");

        let info = &client.ok(&format!("COMMAND INFO {name}"))[0];
        assert_eq!(
            [&info[1], &info[3], &info[4], &info[5]],
            [&declared["arity"], &json!(1), &json!(1), &json!(1)]
        );
        let flags = info[2].as_array().unwrap();
        assert!(
            declared["command_flags"]
                .as_array()
                .unwrap()
                .iter()
                .all(|flag| flags.contains(flag)),
            "{name}"
        );
        assert!(
            flags.contains(&if index < WRITES { "write" } else { "readonly" }.into()),
            "{name}"
        );
        let grows = flags.contains(&"denyoom".into());
        assert_eq!(
            grows,
            GROWING
                .split(' ')
                .any(|word| name == format!("SECKILL.{word}")),
            "{name}"
        );
        assert_eq!(client.ok(&format!("COMMAND GETKEYS {line}")), json!(["$"]));
    }
    assert_eq!(
        shape(&manifest["SECKILL.BUY"]["arguments"][3])[5][1],
        json!([
            "line",
            "block",
            "ITEM",
            false,
            true,
            [
                ["item", "string", null, false, false, []],
                ["quantity", "integer", null, false, false, []]
            ]
        ])
    );
}

#[test]
fn help_lists_the_commands_on_any_node() {
    let cluster = Cluster::start(2, 0, &[]);
    for node in &cluster.nodes {
        let mut client = node.client();
        let lines = client.ok("SECKILL.HELP");
        let lines = lines.as_array().unwrap();
        for (name, command) in seckill::manifest().as_object().unwrap() {
            let entry = client.ok(&format!("SECKILL.HELP {name}"));
            let (usage, summary) = (entry[0].as_str().unwrap(), entry[1].as_str().unwrap());
            assert!(usage.starts_with(&format!("{name} ")), "{usage}");
            assert_eq!(summary.trim_start(), command["summary"]);
            let is_alias = name.ends_with("STOCK");
            assert_eq!(lines.contains(&entry[0]), !is_alias, "{name}");
        }
        assert_eq!(
            client.ok("SECKILL.HELP access")[0],
            "SECKILL.ACCESS key <INVITE | BAN | RESET> user [user ...]"
        );
        for unknown in ["sell", "apply"] {
            let error = client.error(&format!("SECKILL.HELP {unknown}"));
            assert!(error.starts_with("ERR HELP takes a command"), "{error}");
        }
        assert!(
            client
                .error("SECKILL.HELP buy now")
                .contains("wrong number")
        );
    }
}

#[test]
fn the_internal_commands_declare_their_key_and_pass_at_maxmemory() {
    let server = Server::start();
    for name in ["SECKILL.APPLY", "SECKILL.LOAD"] {
        assert_eq!(
            server.client().ok(&format!("COMMAND GETKEYS {name} s x")),
            json!(["s"])
        );
        assert_eq!(
            server.client().ok(&format!("COMMAND INFO {name}"))[0][2],
            json!(["write", "module", "noscript"])
        );
    }
}

#[test]
fn a_cluster_routes_every_command_by_its_key() {
    let cluster = Cluster::start(2, 0, &[]);
    let [mut first, mut second] = [0, 1].map(|node| cluster.nodes[node].client());
    for line in EVERY_COMMAND {
        let (answers, slot) = (
            [&mut first, &mut second].map(|node| run_any(node, "phone", line)),
            first.ok("CLUSTER KEYSLOT phone"),
        );
        let owner = usize::from(slot.as_u64().unwrap() >= 8192);
        assert!(answers[owner].is_ok(), "{line}");
        assert!(
            answers[1 - owner]
                .as_ref()
                .is_err_and(|error| error.starts_with("MOVED")),
            "{line}"
        );
    }
}
