//! Tunnels: a command, a terminal or a TCP connection in a task's folder.
//!
//! Each has a connection of its own to the server, and touches no lane and no journal, so it cannot
//! delay a report. Nothing about it is saved: it ends with the link on which it was asked for.

mod channel;
mod helper;
mod permit;
mod port;
mod process;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, bail};
use belay_protocol::limits::MAX_TUNNELS_PER_WORKER;
use belay_protocol::worker::open_tunnel::Target;
use belay_protocol::worker::tunnel_frame::Frame;
use belay_protocol::worker::{OpenTunnel, TunnelEnd, TunnelHello};
use tokio_util::task::AbortOnDropHandle;

use self::channel::{Input, Output};
use self::helper::Helpers;
use self::permit::Permit;
use crate::warm_folders;
use crate::worker_state::WorkerState;

/// The tunnels of one link. Dropping this ends them, with their processes.
pub struct Tunnels {
    worker: Arc<WorkerState>,
    helpers: Arc<Helpers>,
    open: HashMap<String, AbortOnDropHandle<()>>,
}

impl Tunnels {
    pub fn new(worker: &Arc<WorkerState>) -> Self {
        Self {
            worker: worker.clone(),
            helpers: Arc::default(),
            open: HashMap::new(),
        }
    }

    pub fn open(&mut self, mut request: OpenTunnel) {
        self.open.retain(|_, task| !task.is_finished());
        // The server keeps to this limit itself, and tells the person.
        if self.open.len() >= MAX_TUNNELS_PER_WORKER {
            return;
        }
        if let Some(taken) = warm_folders::find_taken(&self.worker.data_dir, &request.folder) {
            request.folder = taken;
        }
        let id = request.id.clone();
        let worker = self.worker.clone();
        let helpers = self.helpers.clone();
        let task = tokio::spawn(async move {
            if let Err(error) = serve(&worker, &helpers, &request).await {
                tracing::info!("a tunnel to {} failed: {error:#}", request.folder);
            }
        });
        self.open.insert(id, AbortOnDropHandle::new(task));
    }

    pub fn close(&mut self, id: &str) {
        self.open.remove(id);
    }
}

async fn serve(
    worker: &Arc<WorkerState>,
    helpers: &Helpers,
    request: &OpenTunnel,
) -> anyhow::Result<()> {
    let permit = Permit::check(worker, request);
    let hello = TunnelHello {
        id: request.id.clone(),
        refusal: permit.as_ref().err().map(|error| format!("{error:#}")),
        sandboxed: permit.as_ref().is_ok_and(Permit::is_confined),
    };
    let (mut input, output) = channel::dial(worker, hello).await?;
    let (Some(Frame::Start(_)), Ok(permit)) = (input.next().await, permit) else {
        return Ok(());
    };

    let ended = tokio::select! {
        biased;
        error = permit.withdrawn(worker, request) => Err(error),
        ended = relay(worker, helpers, request, &permit, &mut input, &output) => ended,
    };
    let end = ended.unwrap_or_else(|error| TunnelEnd {
        exit_code: None,
        problem: Some(format!("{error:#}")),
    });
    output.send(Frame::End(end)).await?;
    // Closing the connection first could lose the last frames.
    while input.next().await.is_some() {}
    Ok(())
}

async fn relay(
    worker: &WorkerState,
    helpers: &Helpers,
    request: &OpenTunnel,
    permit: &Permit,
    input: &mut Input,
    output: &Output,
) -> anyhow::Result<TunnelEnd> {
    match &request.target {
        Some(Target::Process(process)) => {
            let helper = helpers.get_or_start(worker, request, permit)?;
            process::relay(&helper, process, input, output).await
        }
        Some(Target::Port(port)) => {
            let port = u16::try_from(*port).context("The port is out of range")?;
            let connection = port::connect(worker, &request.folder, permit, port).await?;
            port::relay(connection, input, output).await
        }
        None => bail!("This worker does not know that kind of tunnel. Upgrade the worker."),
    }
}
