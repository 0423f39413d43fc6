//! The supervisor's socket: reaching it under a path of any length, and the connected worker's buffers.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use belay_protocol::supervisor::{Notice, Request, frame, notice, unframe};
use nix::poll::{PollFd, PollFlags};

const SOCKET: &str = "socket";
/// A socket's address holds 103 bytes on macOS, and 107 on Linux.
const ADDRESS_BYTES: usize = 100;

/// Connects to the supervisor of `folder`.
pub fn connect(folder: &Path) -> io::Result<UnixStream> {
    let socket = std::path::absolute(folder)?.join(SOCKET);
    if socket.as_os_str().len() <= ADDRESS_BYTES {
        return UnixStream::connect(socket);
    }
    // Not TMPDIR, which may be long too.
    let shortcut = Path::new("/tmp").join(format!("belay-{}", uuid::Uuid::new_v4().simple()));
    std::os::unix::fs::symlink(socket, &shortcut)?;
    let stream = UnixStream::connect(&shortcut);
    std::fs::remove_file(shortcut)?;
    stream
}

/// Binds in the current folder, so its path does not count. The caller holds the lock.
pub fn listen() -> io::Result<UnixListener> {
    let _ = std::fs::remove_file(SOCKET);
    let listener = UnixListener::bind(SOCKET)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The connected worker. Nothing here blocks, so a worker that is stopped holds up no child.
pub struct Peer {
    stream: UnixStream,
    received: Vec<u8>,
    unsent: Vec<u8>,
    told_end: u64,
}

impl Peer {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { stream, received: Vec::new(), unsent: Vec::new(), told_end: 0 })
    }

    pub fn interest(&self) -> PollFd<'_> {
        let flags = if self.unsent.is_empty() { PollFlags::POLLIN } else { PollFlags::POLLIN | PollFlags::POLLOUT };
        PollFd::new(self.stream.as_fd(), flags)
    }

    /// The next request that has fully arrived. An error means that the worker is gone.
    pub fn request(&mut self) -> io::Result<Option<Request>> {
        let mut buffer = [0; 4096];
        loop {
            if let Some(request) = unframe(&mut self.received)? {
                self.received.shrink_to(buffer.len());
                return Ok(Some(request));
            }
            match self.stream.read(&mut buffer) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.received.extend(&buffer[..count]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }

    pub fn queue(&mut self, what: notice::What) {
        self.unsent.extend(frame(&Notice { what: Some(what) }));
    }

    /// Sends what is queued, and then where the journal ends. A slow worker gets only the latest end.
    pub fn flush(&mut self, end: u64) -> io::Result<()> {
        while write_some(&mut self.stream, &mut self.unsent)? && self.told_end != end {
            self.told_end = end;
            self.queue(notice::What::Grew(end));
        }
        Ok(())
    }
}

/// Writes as much of `bytes` as `to` takes without blocking, and says whether that was all.
pub fn write_some(to: &mut impl Write, bytes: &mut Vec<u8>) -> io::Result<bool> {
    while !bytes.is_empty() {
        match to.write(bytes) {
            Ok(count) => drop(bytes.drain(..count)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error),
        }
    }
    bytes.shrink_to(256);
    Ok(true)
}
