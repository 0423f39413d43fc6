//! Keeps slow and stalled clients from using up the server's connections.

use std::collections::HashMap;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use belay_protocol::time::Time;
use nix::sys::resource::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::Sleep;

const MAX_CONNECTIONS: u64 = 16_384;
/// A client that reads no byte of a reply for this long is disconnected.
const WRITE_TIMEOUT: Duration = Duration::from_secs(120);

/// The open connections. At the limit it evicts an idle one, so a new client is always accepted.
pub struct ConnectionLimiter {
    capacity: usize,
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Arc<ConnectionStats>)>,
}

#[derive(Default)]
pub struct ConnectionStats {
    has_succeeded: AtomicBool,
    last_active_millis: AtomicI64,
}

impl ConnectionStats {
    /// Notes that a request on this connection got a successful reply.
    pub fn record_success(&self) {
        self.has_succeeded.store(true, Relaxed);
    }

    fn record_activity(&self) {
        self.last_active_millis.store(Time::now().millis(), Relaxed);
    }
}

impl ConnectionLimiter {
    /// Leaves half of the limit on open files for the database, uploads and downloads.
    pub fn new() -> Self {
        let open_files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _)| soft);
        let capacity = (open_files / 2).min(MAX_CONNECTIONS) as usize;
        Self {
            capacity,
            tasks: JoinSet::new(),
            open: HashMap::new(),
        }
    }

    /// Serves a new connection in a task of its own.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        socket: TcpStream,
        serve: impl FnOnce(TrackedStream) -> F,
    ) {
        if self.open.len() >= self.capacity {
            self.evict_one();
        }
        let stats = Arc::<ConnectionStats>::default();
        stats.record_activity();
        let task = self.tasks.spawn(serve(TrackedStream {
            socket,
            stats: stats.clone(),
            write_deadline: None,
        }));
        self.open.insert(task.id(), (task, stats));
    }

    /// Evicts the longest-idle connection, preferring those with no successful request. Every new
    /// client starts as one of those, so they are safe while they hold under an eighth of the capacity.
    fn evict_one(&mut self) {
        let unproven = self
            .open
            .values()
            .filter(|(_, stats)| !stats.has_succeeded.load(Relaxed))
            .count();
        let evict_unproven = unproven > self.capacity / 8;
        let victim = self.open.iter().min_by_key(|(_, (_, stats))| {
            let is_protected = stats.has_succeeded.load(Relaxed) == evict_unproven;
            (is_protected, stats.last_active_millis.load(Relaxed))
        });
        if let Some((&id, (task, _))) = victim {
            task.abort();
            self.open.remove(&id);
        }
    }

    /// Waits for a connection to close, and forgets it. Returns `None` if none is open.
    pub async fn reap_closed(&mut self) -> Option<()> {
        let id = match self.tasks.join_next_with_id().await? {
            Ok((id, ())) => id,
            Err(aborted) => aborted.id(),
        };
        self.open.remove(&id);
        Some(())
    }
}

/// A socket that records its activity, and fails when its peer has stopped reading.
pub struct TrackedStream {
    pub socket: TcpStream,
    pub stats: Arc<ConnectionStats>,
    write_deadline: Option<Pin<Box<Sleep>>>,
}

impl TrackedStream {
    fn track_write(
        &mut self,
        context: &mut Context,
        outcome: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if outcome.is_ready() {
            self.write_deadline = None;
            self.stats.record_activity();
            return outcome;
        }
        let deadline = self
            .write_deadline
            .get_or_insert_with(|| Box::pin(tokio::time::sleep(WRITE_TIMEOUT)));
        ready!(deadline.as_mut().poll(context));
        Poll::Ready(Err(io::Error::new(
            io::ErrorKind::TimedOut,
            "the client stopped reading",
        )))
    }
}

impl AsyncRead for TrackedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let outcome = ready!(Pin::new(&mut self.socket).poll_read(context, buffer));
        self.stats.record_activity();
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for TrackedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.socket).poll_write(context, bytes);
        self.track_write(context, outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.socket).poll_write_vectored(context, parts);
        self.track_write(context, outcome)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
