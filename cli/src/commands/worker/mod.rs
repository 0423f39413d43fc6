//! `belay worker`: enrolls and runs this machine's worker, and manages all workers through the API.

mod local;
mod upgrade;
mod view;

use anyhow::{Result, ensure};
use belay_protocol::api::*;

use self::view::{render_details, render_drain_progress};
use crate::args::{ListLimit, replacement_list};
use crate::context::Context;
use crate::output::local_time;

#[derive(clap::Subcommand)]
pub enum WorkerCommand {
    /// Create a join token for one machine, and print the command to run there
    Token {
        /// How long the token is valid, such as 10m or 24h [default: 1h]
        #[arg(long)]
        ttl: Option<jiff::SignedDuration>,
    },
    /// Enroll this machine with a server, save its credential, and exit
    Join(local::JoinArgs),
    /// Run this machine's worker; agents keep running when it stops
    Run,
    /// Point this machine's worker and its running agents at the server's new address
    SetUrl(local::SetUrlArgs),
    /// Replace this machine's belay binary with the one that the server runs
    Upgrade,
    /// List workers and their runtimes
    #[command(visible_alias = "ls")]
    List(ListLimit),
    /// Show a worker
    Show(WorkerArg),
    /// Choose who may place agents on your worker, which lets them run code there
    Edit {
        /// Worker name
        worker: String,
        /// Let everyone in the organization use the worker
        #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        shared: Option<bool>,
        /// People who may use the worker, separated by commas; replaces the current list
        #[arg(long, value_delimiter = ',', value_name = "NAME")]
        shared_with: Option<Vec<String>>,
    },
    /// Let a worker finish its current runs, and start no new ones there
    Drain(DrainArgs),
    /// Let a drained worker accept work again
    Undrain(WorkerArg),
    /// Give a worker a new token, without interrupting its runs
    Rotate(WorkerArg),
    /// Revoke a worker permanently
    Revoke(WorkerArg),
}

#[derive(clap::Args)]
pub struct WorkerArg {
    /// Worker name
    worker: String,
}

impl From<WorkerArg> for WorkerName {
    fn from(arg: WorkerArg) -> Self {
        Self { worker: arg.worker }
    }
}

#[derive(clap::Args)]
pub struct DrainArgs {
    /// Worker name
    worker: String,
    /// Wait until the worker has no runs left
    #[arg(long)]
    wait: bool,
}

impl WorkerCommand {
    pub async fn run(self, ctx: &Context) -> Result<()> {
        match self {
            Self::Token { ttl } => create_join_token(ctx, ttl).await,
            Self::Join(args) => args.run(ctx).await,
            Self::Run => local::run_worker(ctx).await,
            Self::SetUrl(args) => args.run(ctx).await,
            Self::Upgrade => upgrade::run(ctx).await,
            Self::List(limit) => {
                ctx.print_list::<ListWorkers, _>(Paging::default(), limit)
                    .await
            }
            Self::Show(worker) => {
                ctx.call_and_print::<GetWorker>(worker.into(), render_details)
                    .await
            }
            Self::Edit {
                worker,
                shared,
                shared_with,
            } => {
                let changes = WorkerChanges {
                    worker,
                    shared,
                    shared_with: replacement_list(shared_with),
                };
                ctx.call_and_print::<UpdateWorker>(changes, render_details)
                    .await
            }
            Self::Drain(args) => args.run(ctx).await,
            Self::Undrain(worker) => {
                let render = |worker: &Worker| format!("{} accepts work again.", worker.name);
                ctx.call_and_print::<UndrainWorker>(worker.into(), render)
                    .await
            }
            Self::Rotate(worker) => {
                let render = |worker: &Worker| {
                    format!(
                        "{} gets a new token when it reconnects, and the old one stops working.",
                        worker.name
                    )
                };
                ctx.call_and_print::<RotateWorker>(worker.into(), render)
                    .await
            }
            Self::Revoke(worker) => {
                let render = |worker: &Worker| format!("{} is {}.", worker.name, worker.status);
                ctx.call_and_print::<RevokeWorker>(worker.into(), render)
                    .await
            }
        }
    }
}

async fn create_join_token(ctx: &Context, ttl: Option<jiff::SignedDuration>) -> Result<()> {
    let input = NewJoinToken {
        ttl_seconds: ttl.map(|ttl| ttl.as_secs().clamp(0, u32::MAX.into()) as u32),
        reached_at: Some(ctx.client()?.url().to_owned()),
    };
    let join_token = ctx.call::<CreateJoinToken>(input).await?;
    ctx.print(&join_token, |join_token| join_token.token.clone());
    if !ctx.json {
        errln!(
            "The token works once, until {}.",
            local_time(join_token.expires_at)
        );
        for method in &join_token.ways {
            errln!("\n{}\n  {}", method.text, method.command);
        }
    }
    Ok(())
}

impl DrainArgs {
    async fn run(self, ctx: &Context) -> Result<()> {
        let name = WorkerName {
            worker: self.worker,
        };
        let mut worker = ctx.call::<DrainWorker>(name.clone()).await?;
        let mut events = ctx.client()?.events(None);
        let mut reported_runs = 0;
        while self.wait && worker.slots_used > 0 {
            if worker.slots_used != reported_runs {
                reported_runs = worker.slots_used;
                errln!("{}", render_drain_progress(&worker));
            }
            // Check again after any event, because the caller may not be allowed to see the runs'
            // events. The stream also sends an event of its own periodically.
            events.next().await?;
            worker = ctx.call::<GetWorker>(name.clone()).await?;
            ensure!(
                worker.draining,
                "{} was undrained, and accepts work again.",
                worker.name
            );
        }
        ctx.print(&worker, render_drain_progress);
        Ok(())
    }
}
