//! Several machines on one: network namespaces, joined by virtual cables.

use nix::libc;

/// Runs a tool such as `ip` or `mount`, which must succeed. No word may hold a space.
pub fn system(line: &str) {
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
pub fn isolated(test: impl AsyncFnOnce() + Send + 'static) {
    let in_own_namespaces = || {
        // SAFETY: the call takes no pointer, and moves only this thread.
        let result = unsafe { libc::unshare(libc::CLONE_NEWNET | libc::CLONE_NEWNS) };
        let error = std::io::Error::last_os_error();
        assert!(
            result == 0,
            "cannot create namespaces, which needs root: {error}"
        );
        system("mount --make-rprivate /");
        system("mount --mkdir -t tmpfs none /run/netns");
        system("ip link set lo up");
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(test());
    };
    std::thread::spawn(in_own_namespaces).join().unwrap();
}

/// A network namespace whose only cable leads to the [`isolated`] test's.
pub struct RemoteNetwork {
    name: String,
    /// The test's own address, as seen from there.
    pub gateway: String,
}

impl RemoteNetwork {
    pub fn new(number: usize) -> Self {
        let (name, gateway) = (format!("remote{number}"), format!("10.74.{number}.1"));
        system(&format!("ip netns add {name}"));
        system(&format!(
            "ip link add {name} type veth peer name far netns {name}"
        ));
        system(&format!("ip address add {gateway}/24 dev {name}"));
        system(&format!(
            "ip -n {name} address add 10.74.{number}.2/24 dev far"
        ));
        system(&format!("ip -n {name} link set far up"));
        let remote = Self { name, gateway };
        remote.set_connected(true);
        remote
    }

    /// For [`super::WorkerBuilder::launcher`].
    pub fn launcher(&self) -> [&str; 4] {
        ["ip", "netns", "exec", &self.name]
    }

    /// While the cable is out, packets are lost in both directions, and no connection is told.
    pub fn set_connected(&self, connected: bool) {
        system(&format!(
            "ip link set {} {}",
            self.name,
            if connected { "up" } else { "down" }
        ));
    }
}
