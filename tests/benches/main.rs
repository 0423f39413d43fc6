//! Measures Belay through its binary, with durability and authentication as shipped.
//! docs/internals/performance.md describes the methods.

#[path = "../../worker/src/backoff.rs"]
mod backoff;
mod client;
mod connections;
mod fake_worker;
mod fleet;
mod footprint;
mod history;
mod latency;
mod merge_queue;
mod mutations;
mod peers;
mod report;
mod sandbox;
mod scale;
#[expect(
    dead_code,
    unused_imports,
    reason = "the benchmarks need only a part of the tests' harness"
)]
#[path = "../blackbox/support/mod.rs"]
mod support;
mod throughput;
mod tools;
mod tunnels;
mod warm;

use clap::{Parser, ValueEnum};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Tells the harness in `support` to leave the server's settings at their defaults.
const IS_BENCHMARK: bool = true;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Benchmark {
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
    /// What the sandbox adds to a start, and to a run's memory
    Sandbox,
    /// The size of Belay's tools in each agent CLI's requests
    Tools,
    /// A keystroke's echo, and dispatch beside a transfer of 1 GB
    Tunnels,
    /// 100 ready tasks land, in batches and one at a time
    MergeQueue,
    /// From assigning a task to Claude Code's first model request, in a warm folder
    Warm,
    /// A restarted worker with 200 agents
    Reattach,
    /// 1,000 workers, 10,000 agents and 200 SSE clients
    Fleet,
    /// A million tasks and ten million activity entries
    Scale,
    /// Every mutation at its limits, with backlogs of 1,000 and of 10,000
    Mutations,
    /// The maximum number of connections, nearly all stalled
    Connections,
}

/// Benchmarks the binary that cargo has built, or the one that BELAY_BINARY names. It needs Linux.
#[derive(Parser)]
struct Options {
    /// The benchmarks to run. The default is all of them
    benchmarks: Vec<Benchmark>,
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

impl Options {
    fn scaled(&self, full: usize) -> usize {
        full.div_ceil(self.shrink.into())
    }

    fn seconds(&self, full: u64) -> std::time::Duration {
        std::time::Duration::from_secs(full) / u32::from(self.shrink)
    }

    fn includes(&self, benchmark: Benchmark) -> bool {
        self.benchmarks.is_empty() || self.benchmarks.contains(&benchmark)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = &Options::parse();
    let (_, max_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, max_files.min(10_240), max_files).unwrap();

    let started = std::time::Instant::now();
    let peers = &peers::measure(options).await;
    for benchmark in Benchmark::value_variants()
        .iter()
        .filter(|benchmark| options.includes(**benchmark))
    {
        println!("\n{benchmark:?} (at {} s)", started.elapsed().as_secs());
        match benchmark {
            Benchmark::Dispatch => latency::dispatch(options, peers).await,
            Benchmark::Create => throughput::create(options, peers).await,
            Benchmark::Output => throughput::output(options).await,
            Benchmark::Line => latency::line(options).await,
            Benchmark::Idle => footprint::idle(options, peers).await,
            Benchmark::Supervisor => footprint::supervisor(options).await,
            Benchmark::Sandbox => sandbox::sandbox(options).await,
            Benchmark::Tools => tools::tools().await,
            Benchmark::Tunnels => tunnels::tunnels(options).await,
            Benchmark::MergeQueue => merge_queue::merge_queue(options).await,
            Benchmark::Warm => warm::first_request(options).await,
            Benchmark::Reattach => footprint::reattach(options).await,
            Benchmark::Fleet => fleet::fleet(options).await,
            Benchmark::Scale => scale::scale(options).await,
            Benchmark::Mutations => mutations::mutations(options).await,
            Benchmark::Connections => connections::connections().await,
        }
    }
    println!("\nDone after {} s", started.elapsed().as_secs());
}
