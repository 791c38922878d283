use std::process::Command;

use tempfile::TempDir;

/// An authority, `ca.crt`, and what it has signed for 127.0.0.1: `leaf.crt`, with `leaf.key`.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        Self::for_host("IP:127.0.0.1")
    }

    pub fn for_host(host: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let leaf = format!(
            "-subj /CN=leaf -keyout leaf.key -out leaf.crt -CA ca.crt -CAkey ca.key \
                    -addext subjectAltName={host} -addext basicConstraints=CA:FALSE"
        );
        for subject in ["-subj /CN=ca -keyout ca.key -out ca.crt", &leaf] {
            let made = Command::new("openssl")
                .args(request.split(' ').chain(subject.split(' ')))
                .current_dir(&dir)
                .output();
            let made = made.expect("openssl is installed");
            assert!(made.status.success(), "{made:?}");
        }
        Self(dir)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}
