//! The server's side of the worker protocol: the handshake, the commands that go to a worker, and
//! the acks and reports that come back. `transport::grpc` moves the frames.

mod calls;
mod handshake;
mod reports;
mod run_events;
mod stream;

pub use self::stream::Link;
