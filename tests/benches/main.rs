//! Measures Belay through its binary, durable and authenticated as shipped. docs/internals/performance.md has the methods.

#[path = "../../worker/src/backoff.rs"]
mod backoff;
mod client;
mod connections;
mod fake_worker;
mod fleet;
mod footprint;
mod history;
mod latency;
mod peers;
mod report;
mod scale;
#[expect(
    dead_code,
    unused_imports,
    reason = "the benchmarks need only a part of the tests' harness"
)]
#[path = "../blackbox/support/mod.rs"]
mod support;
mod throughput;

use clap::{Parser, ValueEnum};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Tells the harness in `support` to leave the server's settings at their defaults.
const IS_BENCHMARK: bool = true;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Row {
    /// From assigning a task to the agent's first instruction
    Dispatch,
    /// Tasks created over 32 connections
    Create,
    /// The output of 50 agents, and API writes meanwhile
    Output,
    /// From a printed line to an SSE client
    Line,
    /// An idle server and worker
    Idle,
    /// A supervisor's memory
    Supervisor,
    /// A restarted worker with 200 agents
    Reattach,
    /// 1,000 workers, 10,000 agents and 200 SSE clients
    Fleet,
    /// A million tasks and ten million activity entries
    Scale,
    /// The most connections, stalled
    Connections,
}

/// Benchmarks the binary that cargo has built, or the one that BELAY_BINARY names. It needs Linux.
#[derive(Parser)]
struct Run {
    /// Without any, all of them
    rows: Vec<Row>,
    /// Measure Paperclip, Temporal and conmon too, as scripts/bench has installed them
    #[arg(long)]
    peers: bool,
    /// Divide counts and durations by this, to try the benchmark itself
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    shrink: u16,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Run {
    fn size(&self, full: usize) -> usize {
        full.div_ceil(self.shrink.into())
    }

    fn seconds(&self, full: u64) -> std::time::Duration {
        std::time::Duration::from_secs(full) / self.shrink.into()
    }

    fn wants(&self, row: Row) -> bool {
        self.rows.is_empty() || self.rows.contains(&row)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let run = &Run::parse();
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files.min(10_240), most_files).unwrap();

    let started = std::time::Instant::now();
    let peers = &peers::measure(run).await;
    for row in Row::value_variants().iter().filter(|row| run.wants(**row)) {
        println!("\n{row:?} (at {} s)", started.elapsed().as_secs());
        match row {
            Row::Dispatch => latency::dispatch(run, peers).await,
            Row::Create => throughput::create(run, peers).await,
            Row::Output => throughput::output(run).await,
            Row::Line => latency::line(run).await,
            Row::Idle => footprint::idle(run, peers).await,
            Row::Supervisor => footprint::supervisor(run).await,
            Row::Reattach => footprint::reattach(run).await,
            Row::Fleet => fleet::fleet(run).await,
            Row::Scale => scale::scale(run).await,
            Row::Connections => connections::connections().await,
        }
    }
    println!("\nDone after {} s", started.elapsed().as_secs());
}
