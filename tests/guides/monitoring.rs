//! The files in monitoring/, through `seckill metrics` and a real Prometheus.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use testkit::{Background, Port, Server, output, repository, tool, wait_until};

/// Fields drop in order: the processes before their ports and folder.
struct Prometheus {
    _processes: [Background; 2],
    port: Port,
    _exporter_port: Port,
    _folder: TempDir,
}

impl Prometheus {
    fn watch(server: &Server, flags: &[&str]) -> Self {
        let shipped = repository().join("monitoring");
        let (port, exporter_port) = (Port::reserve(), Port::reserve());
        let address = |port: &Port| format!("127.0.0.1:{}", port.number());
        let mut exporter = Command::new(tool());
        exporter
            .env_clear()
            .args(["metrics", "--url", &server.url()])
            .args(["--listen", &address(&exporter_port)])
            .args(flags)
            .stdout(Stdio::null())
            .stderr(Stdio::null());

        let folder = TempDir::new().unwrap();
        let settings = fs::read_to_string(shipped.join("prometheus.yml")).unwrap();
        let settings = (settings.replace("15s", "2s"))
            .replace("127.0.0.1:9788", &address(&exporter_port))
            + "global:\n  evaluation_interval: 1s\n";
        fs::write(folder.path().join("prometheus.yml"), settings).unwrap();
        fs::copy(shipped.join("alerts.yml"), folder.path().join("alerts.yml")).unwrap();
        let mut prometheus = Command::new("prometheus");
        prometheus
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"])
            .args(["--log.level=error", "--web.listen-address", &address(&port)])
            .current_dir(folder.path());

        let processes = [
            Background::serve(&mut exporter, &exporter_port),
            Background::serve(&mut prometheus, &port),
        ];
        wait_until("Prometheus is ready", || {
            let mut ready = Command::new("promtool");
            ready.args([
                "query",
                "instant",
                &format!("http://{}", address(&port)),
                "up",
            ]);
            ready.output().unwrap().status.success()
        });
        Self {
            _processes: processes,
            port,
            _exporter_port: exporter_port,
            _folder: folder,
        }
    }

    /// The value of each series, under its `label`.
    fn query(&self, expression: &str, label: &str) -> BTreeMap<String, String> {
        // Each query is a process, which must not crowd out the scrapes.
        std::thread::sleep(std::time::Duration::from_millis(250));
        let url = format!("http://127.0.0.1:{}", self.port.number());
        let args = ["query", "--format=json", "instant", &url, expression];
        let found: Vec<Value> =
            serde_json::from_str(&output(Command::new("promtool").args(args))).unwrap();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let entry = |series: &Value| (text(&series["metric"][label]), text(&series["value"][1]));
        found.iter().map(entry).collect()
    }

    /// Pending alerts count: alerts.test.yml covers the minute until they fire.
    #[track_caller]
    fn awaits_alerts(&self, names: &[&str]) {
        wait_until(&format!("the alerts are {names:?}"), || {
            self.query("ALERTS", "alertname").keys().eq(names)
        });
    }
}

#[test]
fn every_counter_arrives_and_real_trouble_raises_its_alert() {
    let mut server = Server::start();
    let prometheus = Prometheus::watch(&server, &[]);
    let mut redis = server.client();
    redis.ok("SECKILL.STOCK.SET sale 2");
    redis.reply("SECKILL.MBUY sale USERS mei raj ada mei");
    redis.ok("SECKILL.STOCK.SET list 0 QUEUE 50");
    for n in 0..50 {
        assert_eq!(
            redis.text(&format!("SECKILL.JOIN list u{n} ORDER o{n}")),
            "WAITING"
        );
    }

    let info = redis.text("INFO seckill");
    let fields = info.lines().filter(|line| line.starts_with("seckill_"));
    let fields = fields.count().to_string();
    wait_until("Prometheus has all of INFO seckill", || {
        let count = prometheus.query(r#"count({server!=""}) - count(seckill_server_up)"#, "");
        count.get("") == Some(&fields)
    });
    wait_until("the answers are counted", || {
        let answers = prometheus.query("seckill_answers_total", "answer");
        [&answers["sold_out"], &answers["waiting"]] == ["1", "50"]
    });
    prometheus.awaits_alerts(&[]);

    redis.ok("CONFIG SET maxmemory-policy allkeys-lru");
    redis.ok("SECKILL.STOCK.ADD sale 1");
    // One transaction, so that the pause begins before the deadline however slow the machine is.
    redis.ok("MULTI");
    redis.ok("SECKILL.CONFIG sale HOLD 200ms");
    redis.ok("SECKILL.BUY sale ada");
    redis.ok("SECKILL.STOCK.ADD list 50");
    redis.ok("CLIENT PAUSE 600000 WRITE");
    redis.ok("EXEC");
    prometheus.awaits_alerts(&[
        "SeckillEvictionRisk",
        "SeckillExpiryBacklog",
        "SeckillServingBacklog",
    ]);
    redis.ok("CLIENT UNPAUSE");
    redis.ok("CONFIG SET maxmemory-policy noeviction");
    prometheus.awaits_alerts(&[]);

    server.replica(&[]).kill();
    prometheus.awaits_alerts(&["SeckillReplicaMissing"]);
    redis.ok("CONFIG SET seckill.min-replicas auto");

    server.kill();
    prometheus.awaits_alerts(&["SeckillMetricsMissing"]);
    server.launch();
    prometheus.awaits_alerts(&["SeckillSaleFrozen"]);
}

#[test]
fn a_damaged_sale_alerts_until_a_full_sync_replaces_it() {
    let primary = Server::start();
    let replica = primary.replica(&["replica-read-only no"]);
    let prometheus = Prometheus::watch(&replica, &[]);
    primary.client().ok("SECKILL.STOCK.SET sale 2");
    replica.catch_up_with(&primary);
    // The replica loses its copy, so the next order does not follow from what it has.
    replica.client().ok("DEL sale");
    primary
        .client()
        .ok("CONFIG SET repl-diskless-sync-delay 3600");
    primary.client().error("SECKILL.BUY sale mei");
    prometheus.awaits_alerts(&["SeckillSaleDamaged"]);

    primary.client().ok("CONFIG SET repl-diskless-sync-delay 0");
    prometheus.awaits_alerts(&[]);
    assert_eq!(replica.client().text("SECKILL.STOCK.GET sale"), "1");
}

#[test]
fn every_panel_of_the_dashboard_has_data_and_sync_raises_its_alerts() {
    let server = Server::start();
    let database = format!("sqlite:{}", server.dir().join("orders.db").display());
    let prometheus = Prometheus::watch(&server, &["--database", &database]);
    let mut redis = server.client();
    redis.ok("SECKILL.CREATE sale HOLD 1h QUEUE 5");
    redis.ok("SECKILL.STOCK.SET sale 2 ITEM tea");
    redis.ok("SECKILL.STOCK.SET other 100");
    prometheus.awaits_alerts(&["SeckillDatabaseMissing"]);

    let sync = |flags: &[&str]| {
        let mut sync = Command::new(tool());
        sync.args(["sync", "*", "--match", "--once", "--to", &database]);
        sync.args(["--url", &server.url()]).args(flags);
        sync.output().unwrap().status.code()
    };
    assert_eq!(sync(&[]), Some(0));
    prometheus.awaits_alerts(&[]);
    redis.reply("SECKILL.MBUY sale ITEM tea 1 ORDERS mei a raj b");
    redis.ok("SECKILL.CONFIRM sale ORDER a");
    redis.reply("SECKILL.JOIN sale ada ORDER c ITEM tea 1");

    let dashboard = fs::read(repository().join("monitoring/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_slice(&dashboard).unwrap();
    let ask = |target: &Value| {
        let expression = target["expr"].as_str().unwrap().replace("$sale", "sale");
        let legend = target["legendFormat"].as_str().unwrap();
        let label = legend.rsplit("{{").next().unwrap().split("}}").next();
        let found = prometheus.query(
            &expression.replace("$__rate_interval", "1m"),
            label.unwrap(),
        );
        Vec::from_iter(
            found
                .iter()
                .map(|(label, value)| format!("{label}={value}")),
        )
        .join(" ")
    };
    let expected = [
        ("State", "open=1"),
        ("Frozen sales", "=0"),
        ("Servers down", "=0"),
        ("Refused events", "=0"),
        ("Series left out", "=0"),
        ("Stock", "available=0 held=1 sold=1"),
        ("New orders", "sale=0."),
        ("Orders by state", "confirmed=1 expired=0 placed=1"),
        ("Available", "tea=0"),
        ("Waiting orders", "tea=1"),
        ("Events that sync", "sale=4"),
        ("Answers", "waiting=0."),
        ("Replicas", &format!("127.0.0.1:{}=0", server.port())),
        ("Errors", "noreplicas=0 unsure=0"),
    ];
    let panels = dashboard["panels"].as_array().unwrap();
    assert_eq!(panels.len(), expected.len());
    for (panel, (title, text)) in panels.iter().zip(expected) {
        assert!(panel["title"].as_str().unwrap().starts_with(title));
        for target in panel["targets"].as_array().unwrap() {
            wait_until(title, || ask(target).contains(text));
        }
    }

    // A statement that changes no row is refused.
    let file = server.dir().join("shop.sql");
    let statement = "-- on placed\nDELETE FROM seckill_units WHERE unit = :user_id;";
    fs::write(&file, statement).unwrap();
    assert_eq!(sync(&["--statements", file.to_str().unwrap()]), Some(1));
    prometheus.awaits_alerts(&["SeckillEventsRefused"]);
}
