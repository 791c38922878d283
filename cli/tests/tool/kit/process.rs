//! Runs the tool.

use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;
use testkit::{PATIENCE, wait_until, wait_up_to};

/// The tool, aimed at `url` by the environment.
pub fn seckill(url: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_seckill"));
    command.env_clear().env("REDIS_URL", url);
    command
}

pub fn run(url: &str, arguments: &[&str]) -> Ran {
    Running::start(seckill(url).args(arguments)).finish()
}

/// For a process that the test has started.
pub fn signal(pid: u32, name: &str) {
    let kill = Command::new("sh")
        .args(["-c", &format!("kill -s {name} {pid}")])
        .status();
    assert!(kill.unwrap().success());
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn tells(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn fails(self, text: &str) -> Self {
        self.exits(2).tells(text)
    }

    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        let is_shown = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!is_shown, "{text:?} in {self:#?}");
        self
    }

    pub fn lines(&self) -> Vec<&str> {
        self.stdout.lines().collect()
    }
}

/// Dropping it is `kill -9`.
pub struct Running {
    child: Child,
    output: [NamedTempFile; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command
            .stdin(Stdio::piped())
            .stdout(output[0].reopen().unwrap())
            .stderr(output[1].reopen().unwrap())
            .spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")),
            output,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn so_far(&mut self) -> Ran {
        let code = self
            .child
            .try_wait()
            .unwrap()
            .and_then(|status| status.code());
        let read = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        let [stdout, stderr] = self.output.each_ref().map(read);
        Ran {
            code,
            stdout,
            stderr,
        }
    }

    /// A large file takes the debug build seconds of CPU time, which a busy machine spreads over minutes.
    pub fn finish(mut self) -> Ran {
        wait_up_to(10 * PATIENCE, "the tool has ended", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.so_far()
    }

    /// Waits for something that this process must live to see.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut ready: impl FnMut() -> bool) {
        wait_until(what, || {
            let ran = self.so_far();
            assert_eq!(ran.code, None, "it ended before {what}: {ran:#?}");
            ready()
        });
    }

    #[track_caller]
    pub fn until_it_says(&mut self, text: &str) -> Ran {
        wait_until(text, || {
            let ran = self.so_far();
            assert_eq!(ran.code, None, "it ended before {text:?}: {ran:#?}");
            ran.stdout.contains(text) || ran.stderr.contains(text)
        });
        self.so_far()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Either fails only when the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- the tool's messages\n{}", self.so_far().stderr);
        }
    }
}
