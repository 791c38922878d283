//! What `make dist` has just packed, used as docs/installing.md says, away from the repository.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;
use testkit::{Background, Client, Port, Server, output, repository, server_binary, wait_until};

/// Returns the folder that the archive unpacks to.
fn unpack(into: &Path) -> PathBuf {
    let (version, machine) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let name = format!("seckill-{version}-linux-{machine}");
    let (archive, checksum) = (format!("{name}.tar.gz"), format!("{name}.tar.gz.sha256"));
    for file in [&archive, &checksum] {
        fs::copy(repository().join("dist").join(file), into.join(file)).unwrap();
    }
    let run = |program, args: [&str; 2]| output(Command::new(program).args(args).current_dir(into));
    run("sha256sum", ["--check", &checksum]);
    run("tar", ["xf", &archive]);
    into.join(name)
}

fn code_blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// Installs under `home`, and gives the shell blocks of a section, aimed at that installation.
fn recipe(heading: &str, home: &Path) -> Vec<String> {
    let prefix = home.to_str().unwrap();
    output(&mut install(prefix, Path::new("")));
    let page = fs::read_to_string(repository().join("docs/installing.md")).unwrap();
    let section = page.split("\n## ").find(|it| it.starts_with(heading));
    let aim = |block: &str| {
        let block = block.replace("/usr/local", prefix);
        block.replace("redis-server", server_binary().to_str().unwrap())
    };
    let blocks = code_blocks(section.unwrap(), "sh");
    blocks.into_iter().map(aim).collect()
}

fn shell(script: &str, home: &Path) -> Command {
    let path = format!("{}/bin:{}", home.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).env("PATH", path);
    shell.current_dir(home);
    shell
}

/// Starts a server in `folder`, runs the README's first example, and takes a sale from a CSV file to
/// a clean audit.
fn run_a_sale(folder: &Path, conf: &Path, tool: &Path) {
    let port = Port::reserve();
    let mut server = Command::new(server_binary());
    server
        .arg(conf)
        .args(["--port", &port.number().to_string()]);
    let _server = Background::serve(server.current_dir(folder).stdout(Stdio::null()), &port);
    let mut redis = Client::connect(port.number()).unwrap();
    wait_until("the server has loaded", || redis.call("PING").is_ok());
    let seckill = |args: &str| {
        let url = format!("redis://127.0.0.1:{}", port.number());
        let mut command = Command::new(tool);
        command.args(["--url", &url]).args(args.split(' '));
        output(command.current_dir(folder))
    };

    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let opening: Vec<_> = code_blocks(&readme, "redis")[0].lines().collect();
    for exchange in opening.chunks(2) {
        let command = exchange[0].strip_prefix("> ").unwrap();
        assert_eq!(format!("{:?}", redis.text(command)), exchange[1]);
    }

    fs::write(folder.join("items.csv"), "item,total\nphone,1\n").unwrap();
    seckill("load sale items.csv");
    let buy = |user| format!("SECKILL.BUY sale {user} ORDER order-of-{user} ITEM phone 1");
    assert_eq!(redis.text(&buy("mei")), "OK");
    assert_eq!(redis.text(&buy("raj")), "SOLD_OUT");
    seckill("sync sale --to sqlite:orders.db --once");
    seckill("audit sale --against sqlite:orders.db");
    assert!(seckill("export sale").contains("order-of-mei"));
}

fn install(prefix: &str, destdir: &Path) -> Command {
    let mut make = Command::new("make");
    make.args(["install", "--assume-old=dist", &format!("PREFIX={prefix}")])
        .arg(format!("DESTDIR={}", destdir.display()))
        .current_dir(repository());
    make
}

#[test]
fn a_sale_runs_from_the_unpacked_archive() {
    let elsewhere = TempDir::new().unwrap();
    let folder = unpack(elsewhere.path());
    run_a_sale(&folder, Path::new("redis.conf"), &folder.join("seckill"));
}

#[test]
fn the_archive_holds_all_that_its_manual_links_to() {
    let elsewhere = TempDir::new().unwrap();
    let folder = unpack(elsewhere.path());
    let link = Regex::new(r"\]\(([^)#:]+)[)#]").unwrap();
    let (mut unread, mut seen) = (vec![folder.join("README.md")], HashSet::new());
    while let Some(page) = unread.pop() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = page.with_file_name(&found[1]).canonicalize();
            let target = target.unwrap_or_else(|_| panic!("{page:?} links to {}", &found[1]));
            if found[1].ends_with(".md") && seen.insert(target.clone()) {
                unread.push(target);
            }
        }
    }
    assert!(seen.iter().any(|page| page.ends_with("tutorial.md")));
}

#[test]
fn the_archive_holds_the_builds_that_it_was_given() {
    let elsewhere = TempDir::new().unwrap();
    let folder = unpack(elsewhere.path());
    let tool = std::env::var("SECKILL_PACKED_TOOL").expect("make test-dist sets it");
    for (file, built) in [
        ("libseckill.so", "target/release/libseckill.so"),
        ("seckill", &tool),
    ] {
        let built = fs::read(repository().join(built)).unwrap();
        assert!(fs::read(folder.join(file)).unwrap() == built, "{file}");
    }
}

#[test]
fn the_optimised_tool_is_packed_whatever_the_environment_names() {
    let mut make = Command::new("make");
    make.args(["dist", "--dry-run"])
        .env_remove("MAKEFLAGS")
        .envs([("SECKILL_TOOL", "stray"), ("PACKED_TOOL", "stray")])
        .current_dir(repository());
    let steps = output(&mut make);
    assert!(steps.contains("--release --locked --package seckill-cli"));
    assert!(steps.contains("release/libseckill.so target/release/seckill\n"));
}

#[test]
fn the_throwaway_server_sells() {
    let home = TempDir::new().unwrap();
    let script = &recipe("A throwaway server", home.path())[0];
    assert_eq!(output(&mut shell(script, home.path())), "OK\nOK\n");
}

#[test]
fn the_server_beside_a_managed_one_keeps_a_copy_in_sql() {
    let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
    let (home, blocks) = (folder.path(), recipe("Beside a managed", folder.path()));
    let step = |script: &str| {
        let mut step = shell(&script.replace("6380", &port.number().to_string()), home);
        step.envs([("PASSWORD", "change-me"), ("DATABASE", "sqlite:orders.db")]);
        step
    };
    // In the foreground, so that it ends with the test.
    let start = format!(
        "exec {}",
        blocks[0].replace("daemonize yes", "daemonize no")
    );
    let _server = Background::serve(&mut step(&start), &port);
    fs::write(home.join("items.csv"), "item,total\nphone,1\n").unwrap();
    let audit = "seckill audit sale --against \"$DATABASE\"";
    output(&mut step(&(blocks[1].clone() + audit)));
}

#[test]
fn the_archive_carries_its_commands_notices_and_requirements() {
    let elsewhere = TempDir::new().unwrap();
    let folder = unpack(elsewhere.path());
    let read = |file| fs::read_to_string(folder.join(file)).unwrap();
    let commands: Value = serde_json::from_str(&read("commands.json")).unwrap();
    assert_eq!(commands["SECKILL.BUY"]["arity"], -3);
    assert!(read("LICENSE").contains("The seckill authors"));
    assert_eq!(read("REQUIREMENTS").matches("with glibc 2.").count(), 2);

    let notices = read("THIRD-PARTY-NOTICES");
    for linked in [
        "\nredis-module v",
        "\nring v",
        "Redistributions in binary form",
    ] {
        assert!(notices.contains(linked), "{linked}");
    }
    assert!(!notices.contains("\nbindgen v"), "it only builds");
}

#[test]
fn a_sale_runs_from_an_installation() {
    let home = TempDir::new().unwrap();
    let prefix = home.path().join("R&D tools");
    output(&mut install(prefix.to_str().unwrap(), Path::new("")));
    let conf = prefix.join("share/seckill/redis.conf");
    run_a_sale(home.path(), &conf, &prefix.join("bin/seckill"));
}

#[test]
fn an_installation_finds_its_data_from_any_folder_and_after_an_upgrade() {
    let home = TempDir::new().unwrap();
    let (prefix, data) = (home.path().to_str().unwrap(), home.path().join("my data"));
    let conf = home.path().join("share/seckill/redis.conf");
    output(install(prefix, Path::new("")).arg(format!("DATA_DIR={}", data.display())));
    for answer in ["OK", "SOLD_OUT"] {
        let (folder, port) = (TempDir::new().unwrap(), Port::reserve());
        let mut server = Command::new(server_binary());
        server
            .arg(&conf)
            .args(["--port", &port.number().to_string()]);
        let _server = Background::serve(server.current_dir(&folder).stdout(Stdio::null()), &port);
        let mut redis = Client::connect(port.number()).unwrap();
        wait_until("the server has loaded", || redis.call("PING").is_ok());
        redis.reply("SECKILL.STOCK.SET s 1 NX");
        assert_eq!(redis.text(&format!("SECKILL.BUY s {answer}")), answer);
        output(&mut install(prefix, Path::new("")));
    }

    // What the last release installed kept its data wherever it was started.
    fs::write(&conf, "appendonly yes\n").unwrap();
    let refused = install(prefix, Path::new("")).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("Add DATA_DIR="));
}

#[test]
fn a_server_that_had_only_snapshots_keeps_every_key() {
    let home = TempDir::new().unwrap();
    let mut server = Server::without_module(&["appendonly no", "save 3600 1"]);
    server.client().ok("SET other key");
    let cli = server_binary().with_file_name("redis-cli");
    let cli = format!("{} -p {}", cli.display(), server.port());
    let steps = recipe("In a server that you", home.path())[0].replace("redis-cli", &cli);
    assert_eq!(output(&mut shell(&steps, home.path())), "OK\nOK\n");

    server.configure(&format!(
        "loadmodule {:?}",
        home.path().join("lib/seckill/libseckill.so")
    ));
    server.restart();
    server.client().ok("SECKILL.STOCK.SET s 1");
    server.kill();
    server.launch();
    assert_eq!(server.client().ok("GET other"), "key");
    server.client().ok("SECKILL.BUY s u");
}

#[test]
fn a_staged_installation_names_its_final_place() {
    let stage = TempDir::new().unwrap();
    output(&mut install("/opt/shop", stage.path()));
    let conf = fs::read_to_string(stage.path().join("opt/shop/share/seckill/redis.conf")).unwrap();
    assert!(conf.contains("\nloadmodule \"/opt/shop/lib/seckill/libseckill.so\"\n"));

    let relative = install("shop", &stage.path().join("x")).output().unwrap();
    assert!(String::from_utf8_lossy(&relative.stderr).contains("must be an absolute path"));
}
