//! The server's side of the worker protocol: the handshake, the commands that go to a worker, and
//! the acks and reports that come back. `transport::grpc` moves the frames.

mod calls;
mod duplicates;
mod handshake;
mod held_reports;
mod images;
mod output_blobs;
mod reports;
mod run_events;
mod stream;

pub use self::duplicates::Admission;
pub use self::stream::Link;
