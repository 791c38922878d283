use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::{Port, wait_until};

/// The `seckill` tool, as `make` names it in `SECKILL_TOOL`.
pub fn tool() -> PathBuf {
    let path = std::env::var_os("SECKILL_TOOL");
    path.expect("SECKILL_TOOL names the tool; make sets it")
        .into()
}

/// What a command that must succeed prints.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let ran = command.output();
    let ran = ran.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&ran.stdout);
    let stderr = String::from_utf8_lossy(&ran.stderr);
    assert!(ran.status.success(), "{command:?}:\n{stdout}{stderr}");
    stdout.into_owned()
}

/// A process that is killed when this is dropped.
pub struct Background(Child);

impl Background {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::null()).spawn();
        Self(child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")))
    }

    /// Starts a server and waits until it takes connections.
    #[track_caller]
    pub fn serve(command: &mut Command, port: &Port) -> Self {
        let mut server = Self::start(command);
        wait_until("the server listens", || {
            assert!(server.is_running(), "{command:?} has exited");
            TcpStream::connect(("127.0.0.1", port.number())).is_ok()
        });
        server
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // Either fails only when the process has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
