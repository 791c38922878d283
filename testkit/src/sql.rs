//! Private MariaDB and PostgreSQL servers, from Debian's `mariadb-server` and `postgresql`.
//!
//! Each has a database `shop` and an administrator who logs in over loopback with [`SQL_PASSWORD`].
//! Queries go through the servers' own command-line clients, so this kit links no driver.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{Port, wait_until};

pub const SQL_USER: &str = "seckill";
pub const SQL_PASSWORD: &str = "open-sesame";

/// The rows of a result as text, with `NULL` for a null, or the client's error message.
pub type Rows = Result<Vec<Vec<String>>, String>;

/// A MariaDB server with its own port and folder. Dropping it kills the process. It is MySQL instead
/// if `SECKILL_MYSQL` names a `mysqld`.
pub struct MariaDb {
    home: Home,
    settings: Vec<String>,
}

impl MariaDb {
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// The same, with more server options, such as `--max-connections=1000`.
    pub fn with(settings: &[&str]) -> Self {
        let mut server = Self {
            home: Home::new(),
            settings: settings.iter().map(|&setting| setting.into()).collect(),
        };
        let mut install = Command::new(mysql("mysqld").unwrap_or("mariadb-install-db".into()));
        install.args(server.options());
        if Self::is_mysql() {
            install.arg("--initialize-insecure");
        } else {
            install.args(["--skip-test-db", "--auth-root-authentication-method=normal"]);
        }
        run(&mut install).expect("the data folder is made");
        let setup = format!(
            "CREATE DATABASE IF NOT EXISTS shop;\n\
             CREATE USER IF NOT EXISTS {SQL_USER}@'127.0.0.1' IDENTIFIED BY '{SQL_PASSWORD}';\n\
             GRANT ALL ON *.* TO {SQL_USER}@'127.0.0.1' WITH GRANT OPTION;\n\
             DROP USER IF EXISTS root@'127.0.0.1';\n"
        );
        fs::write(server.dir().join("setup.sql"), setup).expect("the set-up is written");
        server.launch();
        server
    }

    pub fn is_mysql() -> bool {
        mysql("mysqld").is_some()
    }

    fn options(&self) -> Vec<String> {
        let dir = self.dir().display();
        let mut options = vec![
            "--no-defaults".to_owned(),
            format!("--datadir={dir}/data"),
            format!("--tmpdir={dir}"),
            "--innodb-log-file-size=32M".to_owned(),
        ];
        options.extend(Self::is_mysql().then(|| "--loose-mysqlx=OFF".to_owned()));
        options.extend(self.home.is_root().then(|| "--user=root".to_owned()));
        options
    }

    /// Starts the process, which recovers from a kill, and waits until it takes queries.
    pub fn launch(&mut self) {
        let dir = self.dir().display().to_string();
        // /usr/sbin is not on an ordinary user's PATH.
        let mariadbd = installed("/usr/sbin".as_ref(), "mariadbd");
        let mut command = Command::new(mysql("mysqld").unwrap_or(mariadbd));
        command
            .args(self.options())
            .args(["--bind-address=127.0.0.1", "--skip-name-resolve"])
            .arg(format!("--port={}", self.port()))
            .arg(format!("--socket={dir}/socket"))
            .arg(format!("--init-file={dir}/setup.sql"))
            .args(&self.settings);
        self.home.spawn(&mut command);
        wait_until("MariaDB answers", || {
            self.home.assert_running();
            self.query("shop", "SELECT 1").is_ok()
        });
    }

    /// For a server in a `static`, which is never dropped.
    pub fn stop_at_exit(&mut self) {
        self.home.stop_at_exit("KILL");
    }

    /// `kill -9`. The folder and the port stay, for [`MariaDb::launch`].
    pub fn kill(&mut self) {
        if let Some(mut process) = self.home.process.take() {
            // Either fails only when the process has ended already.
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    pub fn query(&self, database: &str, sql: &str) -> Rows {
        let mut client = Command::new(mysql("mysql").unwrap_or("mariadb".into()));
        client
            .args(["--no-defaults", "--batch", "--raw", "--skip-column-names"])
            .args(["--default-character-set=utf8mb4", "--host=127.0.0.1"])
            .args(["--user", SQL_USER, "--port", &self.port().to_string()])
            .args([database, "--execute", sql])
            .env("MYSQL_PWD", SQL_PASSWORD);
        run(&mut client).map(|text| rows(&text))
    }

    /// The URL of the database `shop`.
    pub fn url(&self) -> String {
        self.url_of("shop")
    }

    pub fn url_of(&self, database: &str) -> String {
        self.home.url("mysql", database)
    }

    pub fn port(&self) -> u16 {
        self.home.port.number()
    }

    pub fn dir(&self) -> &Path {
        self.home.dir.path()
    }
}

/// A program of the MySQL that stands in for MariaDB, if one does.
fn mysql(program: &str) -> Option<PathBuf> {
    std::env::var_os("SECKILL_MYSQL").map(|mysqld| Path::new(&mysqld).with_file_name(program))
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A PostgreSQL server with its own port and folder. Dropping it stops every process of it.
pub struct Postgres {
    home: Home,
    settings: Vec<String>,
    /// PostgreSQL refuses to run as root, so root runs it as this user and group.
    owner: Option<(u32, u32)>,
}

impl Postgres {
    pub fn start() -> Self {
        let mut server = Self::prepare(&[]);
        server.launch();
        server
    }

    /// A server that is not running yet, with more settings, such as `ssl=on`.
    pub fn prepare(settings: &[&str]) -> Self {
        let home = Home::new();
        let id = |flag| {
            let id = run(Command::new("id").args([flag, "nobody"]));
            let id = id.expect("the user nobody exists");
            id.trim().parse().expect("a numeric id")
        };
        let server = Self {
            owner: home.is_root().then(|| (id("-u"), id("-g"))),
            settings: settings.iter().map(|&setting| setting.into()).collect(),
            home,
        };
        server.hand_over(server.dir());
        let password = server.put_file("password", SQL_PASSWORD.as_bytes());
        let mut init = server.program("initdb");
        init.args(["--no-sync", "--encoding=UTF8", "--locale=C"])
            .args(["--auth=scram-sha-256", "--username", SQL_USER, "--pwfile"]);
        run(init.arg(password)).expect("initdb succeeds");
        server
    }

    /// Writes a file into [`Postgres::dir`] that only the server may read, as it demands of a key.
    pub fn put_file(&self, name: &str, content: &[u8]) -> PathBuf {
        let path = self.dir().join(name);
        fs::write(&path, content).expect("the file is written");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("the mode is set");
        self.hand_over(&path);
        path
    }

    fn hand_over(&self, path: &Path) {
        if let Some((user, group)) = self.owner {
            chown(path, Some(user), Some(group)).expect("root gives a file away");
        }
    }

    fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let newest = versions
            .flatten()
            .map(|version| version.path().join("bin"))
            .filter(|folder| folder.join("postgres").exists())
            .max();
        let mut command = Command::new(installed(&newest.unwrap_or_default(), name));
        command
            .current_dir(self.dir())
            .env("PGDATA", self.dir().join("data"));
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }

    /// Starts the server, which recovers from a kill, and waits until it takes queries.
    pub fn launch(&mut self) {
        let mut command = self.program("postgres");
        command
            .args(["-h", "127.0.0.1", "-p", &self.port().to_string()])
            .arg("--unix_socket_directories=")
            .args(self.settings.iter().map(|setting| format!("--{setting}")));
        self.home.spawn(&mut command);
        wait_until("PostgreSQL answers", || {
            self.home.assert_running();
            self.query("postgres", "SELECT 1").is_ok()
        });
        if self.query("shop", "SELECT 1").is_err() {
            self.query("postgres", "CREATE DATABASE shop")
                .expect("the database is made");
        }
    }

    /// For a server in a `static`, which is never dropped.
    pub fn stop_at_exit(&mut self) {
        self.home.stop_at_exit("QUIT");
    }

    /// Stops every process at once, with no checkpoint, as a crash does. `kill -9` of the first
    /// process alone would leave the others holding the data folder.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.home.process.take() {
            let pid = process.id().to_string();
            // Either fails only when the process has ended already.
            let _ = run(self.program("pg_ctl").args(["kill", "QUIT", &pid]));
            let _ = process.wait();
        }
    }

    pub fn query(&self, database: &str, sql: &str) -> Rows {
        let mut client = self.program("psql");
        client
            .args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"])
            .args(["--field-separator=\t", "--pset=null=NULL"])
            .args(["--command", sql, &self.url_of(database)])
            .env("PGCLIENTENCODING", "UTF8")
            .env("HOME", self.dir());
        run(&mut client).map(|text| rows(&text))
    }

    /// The URL of the database `shop`.
    pub fn url(&self) -> String {
        self.url_of("shop")
    }

    pub fn url_of(&self, database: &str) -> String {
        self.home.url("postgres", database)
    }

    pub fn port(&self) -> u16 {
        self.home.port.number()
    }

    pub fn dir(&self) -> &Path {
        self.home.dir.path()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}

/// What both servers have: a process, a port and a folder with the log in it.
struct Home {
    process: Option<Child>,
    undertaker: Option<Child>,
    port: Port,
    dir: TempDir,
}

impl Home {
    fn new() -> Self {
        Self {
            process: None,
            undertaker: None,
            port: Port::reserve(),
            dir: TempDir::with_prefix("seckill-sql-").expect("a temporary folder"),
        }
    }

    fn is_root(&self) -> bool {
        fs::metadata(self.dir.path()).is_ok_and(|folder| folder.uid() == 0)
    }

    fn spawn(&mut self, command: &mut Command) {
        assert!(self.process.is_none(), "the server is already running");
        let log = File::create(self.dir.path().join("server.log")).expect("the log opens");
        let process = command
            .stdin(Stdio::null())
            .stderr(log.try_clone().expect("the log is shared"))
            .stdout(log)
            .spawn();
        self.process = Some(process.unwrap_or_else(|error| not_installed(command, &error)));
    }

    /// Leaves a shell waiting on a pipe, which closes however this process ends.
    fn stop_at_exit(&mut self, signal: &str) {
        let server = self.process.as_ref().expect("the server is running");
        let shell = Command::new("sh")
            .args([
                "-c",
                r#"read -r _; kill -s "$1" "$2"; sleep 1; rm -rf "$3""#,
            ])
            .args(["sh", signal, &server.id().to_string()])
            .arg(self.dir.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        self.undertaker = Some(shell.expect("sh runs"));
    }

    fn assert_running(&mut self) {
        let process = self.process.as_mut().expect("the server was started");
        if !matches!(process.try_wait(), Ok(None)) {
            self.process = None;
            let log = fs::read_to_string(self.dir.path().join("server.log"));
            panic!("the server did not start:\n{}", log.unwrap_or_default());
        }
    }

    fn url(&self, scheme: &str, database: &str) -> String {
        let port = self.port.number();
        format!("{scheme}://{SQL_USER}:{SQL_PASSWORD}@127.0.0.1:{port}/{database}")
    }
}

/// The program in Debian's folder for it; elsewhere, whichever the PATH has.
fn installed(folder: &Path, name: &str) -> PathBuf {
    let path = folder.join(name);
    if path.exists() { path } else { name.into() }
}

fn not_installed(command: &Command, error: &std::io::Error) -> ! {
    let program = command.get_program();
    panic!("cannot run {program:?}: {error}; install mariadb-server and postgresql")
}

fn run(command: &mut Command) -> Result<String, String> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.unwrap_or_else(|error| not_installed(command, &error));
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

fn rows(text: &str) -> Vec<Vec<String>> {
    let cells = |line: &str| line.split('\t').map(str::to_owned).collect();
    text.lines().map(cells).collect()
}
