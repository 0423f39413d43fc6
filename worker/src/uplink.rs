//! The sending half of one link. It ends with its stream, and whatever was lost is sent again on
//! the next link.

use belay_protocol::worker::{BlobChunk, StoredBlob, WorkerFrame, worker_frame::Frame};
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tonic::metadata::{Ascii, MetadataValue};

use crate::dial::Client;

const MAX_QUEUED_FRAMES: usize = 128;
/// The limit on reports that are sent but not yet stored. Each journal has at most one in flight.
const MAX_REPORTS_IN_FLIGHT: usize = 32;
const BLOB_CHUNK_BYTES: usize = 256 << 10;

pub struct Uplink {
    frames: mpsc::Sender<WorkerFrame>,
    client: Client,
    authorization: MetadataValue<Ascii>,
    /// Permits to have a report in flight, granted to journals in order of arrival.
    pub report_permits: Semaphore,
    /// Cancelling this token ends the link, and the worker reconnects.
    pub closed: CancellationToken,
}

pub fn bearer(token: &str) -> anyhow::Result<MetadataValue<Ascii>> {
    let mut authorization: MetadataValue<Ascii> = format!("Bearer {token}").parse()?;
    authorization.set_sensitive(true);
    Ok(authorization)
}

impl Uplink {
    pub fn new(client: Client, token: &str) -> anyhow::Result<(Self, mpsc::Receiver<WorkerFrame>)> {
        let (frames, queued) = mpsc::channel(MAX_QUEUED_FRAMES);
        let authorization = bearer(token)?;
        let report_permits = Semaphore::new(MAX_REPORTS_IN_FLIGHT);
        let closed = CancellationToken::new();
        Ok((
            Self {
                frames,
                client,
                authorization,
                report_permits,
                closed,
            },
            queued,
        ))
    }

    pub fn authorized<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        request
            .metadata_mut()
            .insert("authorization", self.authorization.clone());
        request
    }

    pub async fn send(&self, frame: Frame) {
        self.closed
            .run_until_cancelled(self.frames.send(WorkerFrame { frame: Some(frame) }))
            .await;
    }

    /// Sends a frame that a later one supersedes. It is dropped if the link is busy.
    pub fn send_if_idle(&self, frame: Frame) {
        if self.frames.capacity() > MAX_QUEUED_FRAMES / 2 {
            let _ = self.frames.try_send(WorkerFrame { frame: Some(frame) });
        }
    }

    pub async fn put_blob(&self, run: &str, bytes: bytes::Bytes) -> tonic::Result<StoredBlob> {
        let run = run.to_owned();
        let chunks = (0..bytes.len())
            .step_by(BLOB_CHUNK_BYTES)
            .map(move |start| BlobChunk {
                data: bytes[start..bytes.len().min(start + BLOB_CHUNK_BYTES)].to_vec(),
                run: run.clone(),
            });
        Ok(self
            .client
            .clone()
            .put_blob(self.authorized(tokio_stream::iter(chunks)))
            .await?
            .into_inner())
    }
}
