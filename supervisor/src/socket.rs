//! The supervisor's Unix socket: connecting through a path of any length, and buffered I/O with the
//! connected worker.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use belay_protocol::supervisor::{Notice, Request, decode_frame, encode_frame, notice};
use nix::poll::{PollFd, PollFlags};

const SOCKET: &str = "socket";
/// A socket's address holds 103 bytes on macOS, and 107 on Linux.
const MAX_ADDRESS_BYTES: usize = 100;

/// Connects to the supervisor of `folder`.
pub fn connect(folder: &Path) -> io::Result<UnixStream> {
    let socket = std::path::absolute(folder)?.join(SOCKET);
    if socket.as_os_str().len() <= MAX_ADDRESS_BYTES {
        return UnixStream::connect(socket);
    }
    // Connect through a short symlink. It is not in TMPDIR, because that path may be long too.
    let link = Path::new("/tmp").join(format!("belay-{}", uuid::Uuid::new_v4().simple()));
    std::os::unix::fs::symlink(socket, &link)?;
    let stream = UnixStream::connect(&link);
    std::fs::remove_file(link)?;
    stream
}

/// Binds with a relative path, so the length of the folder's path does not matter. The caller holds
/// the lock.
pub fn listen() -> io::Result<UnixListener> {
    let _ = std::fs::remove_file(SOCKET);
    let listener = UnixListener::bind(SOCKET)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The connection to the worker. Nothing here blocks, so a suspended worker cannot stall the child.
pub struct WorkerConnection {
    stream: UnixStream,
    received: Vec<u8>,
    unsent: Vec<u8>,
    last_sent_end: u64,
}

impl WorkerConnection {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self {
            stream,
            received: Vec::new(),
            unsent: Vec::new(),
            last_sent_end: 0,
        })
    }

    pub fn poll_fd(&self) -> PollFd<'_> {
        let flags = if self.unsent.is_empty() {
            PollFlags::POLLIN
        } else {
            PollFlags::POLLIN | PollFlags::POLLOUT
        };
        PollFd::new(self.stream.as_fd(), flags)
    }

    /// The next request that has fully arrived. An error means that the worker is gone.
    pub fn read_request(&mut self) -> io::Result<Option<Request>> {
        let mut buffer = [0; 4096];
        loop {
            if let Some(request) = decode_frame(&mut self.received)? {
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

    pub fn queue(&mut self, payload: notice::Payload) {
        self.unsent.extend(encode_frame(&Notice {
            payload: Some(payload),
        }));
    }

    /// Sends the queued notices, and then the journal's end offset. A slow worker gets only the
    /// latest offset.
    pub fn flush(&mut self, end: u64) -> io::Result<()> {
        while write_some(&mut self.stream, &mut self.unsent)? && self.last_sent_end != end {
            self.last_sent_end = end;
            self.queue(notice::Payload::JournalEnd(end));
        }
        Ok(())
    }
}

/// Writes as much of `bytes` as possible without blocking. Returns true if everything was written.
pub fn write_some(writer: &mut impl Write, bytes: &mut Vec<u8>) -> io::Result<bool> {
    while !bytes.is_empty() {
        match writer.write(bytes) {
            Ok(count) => {
                bytes.drain(..count);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error),
        }
    }
    bytes.shrink_to(256);
    Ok(true)
}
