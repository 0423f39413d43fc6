//! Gates: named points at which a script pauses until the test lets it continue. Each is a pair of
//! FIFOs.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;

use nix::sys::stat::Mode;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;
use tokio::sync::Mutex;

use super::with_timeout;

/// Defines `gate NAME [NOTE]` for scripts. The note is one line, and defaults to the script's
/// process id.
pub(super) const SHELL_FUNCTION: &str = r#"gate() {
    mkfifo "$SCRATCH/gates/$1.reached" "$SCRATCH/gates/$1.open" 2>/dev/null || true
    { printf '%s\n' "${2-$$}" >&8; read -r _ <&9; } 8<>"$SCRATCH/gates/$1.reached" 9<>"$SCRATCH/gates/$1.open"
}"#;

pub struct Gate {
    name: String,
    arrivals: Mutex<BufReader<Receiver>>,
    passes: File,
}

impl Gate {
    pub(super) fn new(folder: &Path, name: &str) -> Self {
        let fifo = |side: &str| {
            let path = folder.join(format!("{name}.{side}"));
            // The script may already have created the FIFO.
            let _ = nix::unistd::mkfifo(&path, Mode::S_IRWXU);
            OpenOptions::new()
                .read(true)
                .write(true)
                .open(path)
                .unwrap()
        };
        let arrivals = Mutex::new(BufReader::new(
            Receiver::from_file(fifo("reached")).unwrap(),
        ));
        Self {
            name: name.to_owned(),
            arrivals,
            passes: fifo("open"),
        }
    }

    /// Waits for the next arrival, and returns its note.
    pub async fn reached(&self) -> String {
        let mut note = String::new();
        let mut arrivals = self.arrivals.lock().await;
        with_timeout(
            &format!("a script to reach the gate `{}`", self.name),
            arrivals.read_line(&mut note),
        )
        .await
        .unwrap();
        note.trim_end().to_owned()
    }

    /// Waits for the next arrival, and returns its process id.
    pub async fn reached_pid(&self) -> i32 {
        self.reached()
            .await
            .parse()
            .expect("the note is a process id")
    }

    /// Lets one script continue, now or when it arrives.
    pub fn open(&self) {
        self.open_for(1);
    }

    pub fn open_for(&self, scripts: usize) {
        (&self.passes).write_all(&vec![b'\n'; scripts]).unwrap();
    }
}
