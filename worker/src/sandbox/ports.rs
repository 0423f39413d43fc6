//! Lets the worker connect to a port inside a sandbox.
//!
//! The helper of each task sandbox listens on a Unix socket, in a folder that no sandbox sees. The
//! worker names a port there, and gets TCP sockets that belong to the sandbox's network. It connects
//! them itself, so no byte passes through the helper. A helper can outlive an upgrade of its worker,
//! so these messages must not change.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};

use super::{Sandbox, control};
use crate::data_dir::create_private_folder;

/// The name of that folder, in a work folder's sandbox folder.
pub const FOLDER: &str = "ports";
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping it removes the socket.
pub struct PortServer(PathBuf);

impl PortServer {
    /// `reserved` are the ports of the sandbox's proxy and gateway, which add credentials.
    pub fn start(sandbox: &Sandbox, path: PathBuf, reserved: Vec<u16>) -> io::Result<Self> {
        create_private_folder(path.parent().expect("a socket is in a folder"))?;
        let _ = std::fs::remove_file(&path);
        let listener = with_short_path(&path, |short| UnixListener::bind(short))?;
        let open_sockets = sandbox.socket_opener();
        let answer = move |worker: &UnixStream| {
            worker.set_read_timeout(Some(REPLY_TIMEOUT))?;
            let (port, _): (u16, _) = control::receive(worker)?;
            let mut sockets = Vec::new();
            if !reserved.contains(&port) {
                sockets = open_sockets().unwrap_or_default();
            }
            let sockets: Vec<_> = sockets.iter().map(AsFd::as_fd).collect();
            control::send(worker, &(), &sockets)
        };
        std::thread::Builder::new()
            .name("ports".into())
            .spawn(move || {
                for worker in listener.incoming().map_while(Result::ok) {
                    let _ = answer(&worker);
                }
            })?;
        Ok(Self(path))
    }
}

impl Drop for PortServer {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// The sockets of the helpers in `folder`, the newest first. A killed helper leaves its socket.
pub fn list_servers(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut servers: Vec<_> = entries
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    servers.sort();
    servers.into_iter().rev().map(|(_, path)| path).collect()
}

/// Asks a helper for sockets as from [`open_sockets`]. There are none if the port is reserved.
pub fn request_sockets(server: &Path, port: u16) -> io::Result<Vec<OwnedFd>> {
    let helper = with_short_path(server, |short| UnixStream::connect(short))?;
    helper.set_read_timeout(Some(REPLY_TIMEOUT))?;
    control::send(&helper, &port, &[])?;
    let ((), sockets) = control::receive(&helper)?;
    Ok(sockets)
}

/// Opens a TCP socket for IPv4, and one for IPv6 if the system has that.
pub fn open_sockets() -> io::Result<Vec<OwnedFd>> {
    let open = |family| {
        let socket = socket(family, SockType::Stream, SockFlag::empty(), None)?;
        fcntl(&socket, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).map(|_| socket)
    };
    let mut sockets = vec![open(AddressFamily::Inet)?];
    sockets.extend(open(AddressFamily::Inet6).ok());
    Ok(sockets)
}

/// A socket's address holds only about 100 bytes. This needs Linux, as a private loopback does.
fn with_short_path<T>(path: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(path.parent().unwrap_or(path))?;
    let short_folder = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
    action(&short_folder.join(path.file_name().unwrap_or_default()))
}
