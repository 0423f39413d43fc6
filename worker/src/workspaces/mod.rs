//! Git workspaces: one mirror per repository, a worktree per folder, and the jobs that are done in them.
//!
//! None of this runs in the worker. It runs as `belay workspace ORDER` under a supervisor, so it outlives the
//! worker, stops with all its descendants, and says what it does in the journal, one [`Said`] to a line. For a
//! run, it makes the checkout and then becomes the agent's CLI. Every step may be cut short and done again.

mod cleaning;
mod git;
mod merging;
mod mirror;
mod outcome;
mod pull_requests;
mod record;
mod sealing;
mod shell;
mod site;
#[cfg(test)]
mod tests;
mod worktree;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use belay_protocol::worker::job::Work;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{Job, JobResult, Workspace};
use prost::Message;
use serde::{Deserialize, Serialize};

use self::outcome::{Halt, Result, refused, required, say, verdict};
use self::site::Site;
use self::worktree::Worktree;
use crate::adapters::{Invocation, Said, claude_md};
use crate::config::Config;
use crate::environment::{self, Environment};
use crate::home::Home;
use crate::machine::Machine;
use crate::saved_state;

/// The first argument by which `belay` knows to come here.
pub const COMMAND: &str = "workspace";

/// Carries the environment of git and of the project's commands, which is not the agent's.
const ENVIRONMENT: &str = "BELAY_WORKSPACE_ENV";

/// What the process is to do. Its file holds no credential.
#[derive(Serialize, Deserialize)]
struct Order {
    data_dir: PathBuf,
    folder: String,
    /// An encoded `Job`, or `Workspace` if a program follows the order on the command line.
    work: Vec<u8>,
}

/// `work` is a `Job`, or a `Workspace` if the CLI's own arguments are then added.
pub(crate) fn invocation(machine: &Machine, folder: &str, scratch: &Path, work: &impl Message) -> Invocation {
    let (Machine { belay, home, .. }, config) = (machine, &machine.catalog.borrow().config);
    let order = Order { data_dir: home.folder().to_owned(), folder: folder.to_owned(), work: work.encode_to_vec() };
    let path = scratch.join("workspace.json");
    let env = serde_json::to_string(&environment::of_machine(config)).expect("it is plain data");
    Invocation {
        argv: vec![belay.display().to_string(), COMMAND.to_owned(), path.display().to_string()],
        variable: (ENVIRONMENT.to_owned(), env),
        file: (path, saved_state::encode(&order)),
    }
}

/// Takes the arguments after [`COMMAND`].
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let Some(json) = arguments.next().and_then(|path| std::fs::read(path).ok()) else {
        eprintln!("`belay {COMMAND}` is started by a worker, with the path of a spec file.");
        return ExitCode::from(2);
    };
    let order: Order = match saved_state::decode(&json) {
        Ok(order) => order,
        Err(error) => {
            eprintln!("`belay {COMMAND}` cannot read its spec file: {error}");
            return ExitCode::from(2);
        }
    };
    let outcome = site(&order).and_then(|site| match arguments.next() {
        Some(program) => {
            enter(&site, &required(Workspace::decode(&*order.work).ok())?, Command::new(program).args(arguments))
        }
        None => work(&site, required(Job::decode(&*order.work).ok())?),
    });
    let result = outcome.unwrap_or_else(|Halt(result)| *result);
    say(Said::Result(hex::encode(result.encode_to_vec())));
    ExitCode::SUCCESS
}

fn site(order: &Order) -> Result<Site> {
    let unfit = |error: anyhow::Error| refused(format!("The worker's configuration is faulty: {error:#}"));
    let home = Home::at(&order.data_dir).map_err(unfit)?;
    let mut env: Environment =
        required(std::env::var(ENVIRONMENT).ok().and_then(|env| serde_json::from_str(&env).ok()))?;
    // By this mark the supervisor's successor finds what was left running.
    let marker = belay_protocol::supervisor::MARKER;
    env.extend(std::env::var(marker).map(|run| (marker.to_owned(), run)));
    Ok(Site { config: Config::load(&home.config()).map_err(unfit)?, home, env, name: order.folder.clone() })
}

fn work(site: &Site, job: Job) -> Result<JobResult> {
    match required(job.work)? {
        Work::Access(repository) => Ok(verdict(Verdict::Done, mirror::reach(site, &repository)?)),
        Work::Seal(seal) => sealing::seal(site, &seal),
        Work::Merge(merge) => merging::merge(site, &merge),
        Work::PullRequest(request) => pull_requests::look(site, &request),
        Work::Clean(_) => cleaning::clean(site),
    }
}

/// Makes the checkout, and becomes the CLI in it. Returns only if the checkout cannot be made.
fn enter(site: &Site, workspace: &Workspace, cli: &mut Command) -> Result<JobResult> {
    let mut worktree = Worktree::open(site, workspace)?;
    worktree.bring_up_to_date(workspace)?;
    worktree.set_up(workspace)?;

    let folder = site.folder();
    cli.current_dir(&folder).env_remove(ENVIRONMENT).envs(worktree.git.stand_in_identity());
    // Held to the end, so that nothing which the set-up left behind speaks after this line.
    let _stdout = std::io::stdout().lock();
    let (branch, base) = (worktree.record.branch, worktree.record.base);
    say(Said::Ready { branch, base, claude_md: claude_md(&folder) });
    eprintln!("cannot start {}: {}", cli.get_program().to_owned().display(), cli.exec());
    std::process::exit(127)
}
