//! Simulates several machines with network namespaces that are joined by veth pairs.

use nix::libc;

/// Runs a tool such as `ip` or `mount`, which must succeed. No argument may contain a space.
pub fn run_system_command(line: &str) {
    let mut words = line.split(' ');
    let output = std::process::Command::new(words.next().unwrap())
        .args(words)
        .output();
    let output = output.unwrap_or_else(|error| panic!("{line}: {error}"));
    assert!(
        output.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// Runs a test in its own network and mount namespaces, so that it is open to no real network and
/// leaves nothing behind. It fails without root, so mark the test `#[ignore = "needs root: …"]`.
pub fn run_in_namespaces(test: impl AsyncFnOnce() + Send + 'static) {
    let in_own_namespaces = || {
        // SAFETY: the call takes no pointer, and moves only this thread.
        let result = unsafe { libc::unshare(libc::CLONE_NEWNET | libc::CLONE_NEWNS) };
        let error = std::io::Error::last_os_error();
        assert!(
            result == 0,
            "cannot create namespaces, which needs root: {error}"
        );
        run_system_command("mount --make-rprivate /");
        run_system_command("mount --mkdir -t tmpfs none /run/netns");
        run_system_command("ip link set lo up");
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(test());
    };
    std::thread::spawn(in_own_namespaces).join().unwrap();
}

/// A network namespace that is connected only to that of the [`run_in_namespaces`] test.
pub struct RemoteNetwork {
    name: String,
    /// The test's own address, as seen from this namespace.
    pub gateway: String,
}

impl RemoteNetwork {
    pub fn new(number: usize) -> Self {
        let name = format!("remote{number}");
        let gateway = format!("10.74.{number}.1");
        run_system_command(&format!("ip netns add {name}"));
        run_system_command(&format!(
            "ip link add {name} type veth peer name far netns {name}"
        ));
        run_system_command(&format!("ip address add {gateway}/24 dev {name}"));
        run_system_command(&format!(
            "ip -n {name} address add 10.74.{number}.2/24 dev far"
        ));
        run_system_command(&format!("ip -n {name} link set far up"));
        let remote = Self { name, gateway };
        remote.set_connected(true);
        remote
    }

    /// For [`super::WorkerBuilder::launcher`].
    pub fn launcher(&self) -> [&str; 4] {
        ["ip", "netns", "exec", &self.name]
    }

    /// While disconnected, packets are dropped in both directions, and no connection is reset.
    pub fn set_connected(&self, connected: bool) {
        run_system_command(&format!(
            "ip link set {} {}",
            self.name,
            if connected { "up" } else { "down" }
        ));
    }
}
