use std::fs::File;
use std::net::TcpListener;

/// A free loopback port, reserved against other users of this kit until it is dropped.
///
/// It lies below the kernel's ephemeral range, so no outgoing connection takes it while its server
/// is down for a restart.
pub struct Port {
    number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Self {
        (0..1000)
            .find_map(|_| Self::try_reserve(fastrand::u16(12_000..32_000)))
            .expect("a free port between 12000 and 32000")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let user = std::env::var("USER").unwrap_or_default();
        let folder = std::env::temp_dir().join(format!("seckill-ports-{user}"));
        std::fs::create_dir_all(&folder).ok()?;
        let lock = File::create(folder.join(number.to_string())).ok()?;
        lock.try_lock().ok()?;
        TcpListener::bind(("127.0.0.1", number)).ok()?;
        Some(Self {
            number,
            _lock: lock,
        })
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}
