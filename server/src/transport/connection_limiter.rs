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

const MOST_CONNECTIONS: u64 = 16_384;
/// A client that takes no byte of a reply for this long is cut off.
const STALL: Duration = Duration::from_secs(120);

/// The open connections. When there is no room for another, the one that has done least makes way, so a new
/// client always gets in.
pub struct Crowd {
    room: usize,
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Arc<Pulse>)>,
}

/// What a connection has done.
#[derive(Default)]
pub struct Pulse {
    served: AtomicBool,
    moved_at: AtomicI64,
}

impl Pulse {
    /// One of its requests has succeeded.
    pub fn served(&self) {
        self.served.store(true, Relaxed);
    }

    fn moved(&self) {
        self.moved_at.store(Time::now().millis(), Relaxed);
    }
}

impl Crowd {
    /// Half of the open files are left for the database, and for what connections upload and download.
    pub fn new() -> Self {
        let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _)| soft);
        Self { room: (files / 2).min(MOST_CONNECTIONS) as usize, tasks: JoinSet::new(), open: HashMap::new() }
    }

    pub fn admit<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        stream: TcpStream,
        serve: impl FnOnce(Watched) -> F,
    ) {
        if self.open.len() >= self.room {
            self.make_way();
        }
        let pulse = Arc::<Pulse>::default();
        pulse.moved();
        let task = self.tasks.spawn(serve(Watched { stream, pulse: pulse.clone(), stall: None }));
        self.open.insert(task.id(), (task, pulse));
    }

    /// Closes the longest silent of those that were never served. They keep an eighth of the room, since every
    /// newcomer is one of them.
    fn make_way(&mut self) {
        let unserved = self.open.values().filter(|(_, pulse)| !pulse.served.load(Relaxed)).count();
        let spared = unserved > self.room / 8;
        let rank = |pulse: &Pulse| (pulse.served.load(Relaxed) == spared, pulse.moved_at.load(Relaxed));
        let idlest = self.open.iter().min_by_key(|(_, (_, pulse))| rank(pulse)).map(|(id, _)| *id);
        if let Some((task, _)) = idlest.and_then(|id| self.open.remove(&id)) {
            task.abort();
        }
    }

    /// Waits for a connection to end, and forgets it. None if there are none.
    pub async fn departure(&mut self) -> Option<()> {
        let id = self.tasks.join_next_with_id().await?.map_or_else(|error| error.id(), |(id, ())| id);
        self.open.remove(&id);
        Some(())
    }
}

/// A socket that notes when it moves, and fails when its peer has stopped reading.
pub struct Watched {
    pub stream: TcpStream,
    pub pulse: Arc<Pulse>,
    stall: Option<Pin<Box<Sleep>>>,
}

impl Watched {
    fn written(&mut self, context: &mut Context, outcome: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if outcome.is_ready() {
            self.stall = None;
            self.pulse.moved();
            return outcome;
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(tokio::time::sleep(STALL))).as_mut().poll(context));
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the client stopped reading")))
    }
}

impl AsyncRead for Watched {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let outcome = ready!(Pin::new(&mut self.stream).poll_read(context, buffer));
        self.pulse.moved();
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for Watched {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.written(context, outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        self.written(context, outcome)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
