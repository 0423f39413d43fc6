//! The command line's grammar, with one file for each noun.

/// A flag's parser for a `words!` enum, whose words then appear in help and completions.
macro_rules! one_of {
    ($words:ty) => {
        clap::builder::TypedValueParser::try_map(
            clap::builder::PossibleValuesParser::new(<$words>::ALL.iter().map(|word| word.as_str())),
            |word| word.parse::<$words>(),
        )
    };
}

mod account;
mod activity;
mod agent;
mod api;
mod approval;
mod backup;
mod budget;
mod channel;
mod config;
mod deadlines;
mod doctor;
mod down;
mod equipment;
mod events;
mod file;
mod inbox;
mod issue;
mod login;
mod mcp;
mod member;
mod memory;
mod message;
mod notify;
mod people;
mod phrases;
mod plan;
mod project;
mod repository;
mod role;
mod schedule;
mod search;
mod secret;
mod server;
mod service;
mod session;
mod skill;
mod task;
mod team;
mod tour;
mod triage;
mod trigger;
mod up;
mod upgrade;
mod upkeep;
mod usage;
mod worker;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};

use self::session::Session;
pub use self::usage::Usage;
use crate::local::DataDir;

const START_HERE: &str = "\
Start here:
  belay tour                                       see a task done, with no agent CLI or key
  belay up                                         run Belay on this machine
  belay task create \"Fix it\" -a claude --wait      hand an agent a task, and watch";

/// A self-hosted control plane for coding agents
#[derive(Parser)]
#[command(name = "belay", version, after_help = START_HERE)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    #[command(flatten)]
    data_dir: DataDir,
}

#[derive(Subcommand)]
enum Command {
    /// Run a server, a local worker, and an agent for each CLI found
    Up(up::Up),
    /// Stop this machine's server and worker, agents included
    Down,
    /// See a task done by a script, with no agent CLI or key
    Tour(tour::Tour),
    /// Run only the server
    Server(config::Settings),
    /// Check server.toml and worker.toml, and print the settings in force
    Config(config::Settings),
    /// Run Belay under systemd or launchd
    #[command(subcommand)]
    Service(service::Command),
    /// Check this machine's connection, clock, disk, git and runtimes, and say how to mend them
    Doctor(doctor::Doctor),
    /// Save the server's database, blobs and keys to one file, while it runs
    Backup(backup::Backup),
    /// Verify a backup, and restore it into the data folder
    Restore(backup::Restore),
    /// Create, follow and review tasks
    #[command(subcommand)]
    Task(task::Command),
    /// Create a graph of tasks from a file
    #[command(subcommand)]
    Plan(plan::Command),
    /// Open and track issues
    #[command(subcommand)]
    Issue(issue::Command),
    /// Manage projects and their members
    #[command(subcommand)]
    Project(project::Command),
    /// Create, start and stop agents
    #[command(subcommand)]
    Agent(agent::Command),
    /// Group agents, so that the first free one takes a task
    #[command(subcommand)]
    Team(team::Command),
    /// Keep templates for agents
    #[command(subcommand)]
    Role(role::Command),
    /// Keep SKILL.md folders for agents
    #[command(subcommand)]
    Skill(skill::Command),
    /// Enrol, run and manage the machines that run agents
    #[command(subcommand)]
    Worker(worker::Command),
    /// Read and write in channels, direct conversations and threads
    #[command(subcommand)]
    Message(message::Command),
    /// Manage channels and their members
    #[command(subcommand)]
    Channel(channel::Command),
    /// Upload, download and attach files
    #[command(subcommand)]
    File(file::Command),
    /// Make tasks and plans, or message agents, at set times
    #[command(subcommand)]
    Schedule(schedule::Command),
    /// See and cancel the reminders that agents have set
    #[command(subcommand)]
    Reminder(schedule::ReminderCommand),
    /// Make tasks from inbound webhooks
    #[command(subcommand)]
    Trigger(trigger::Command),
    /// Read, edit and roll back the notes of agents and projects
    #[command(subcommand, visible_alias = "note")]
    Memory(memory::Command),
    /// Find tasks, issues and messages
    Search(search::Find),
    /// List what needs you
    #[command(visible_alias = "attention")]
    Inbox(inbox::Inbox),
    /// Answer agents' questions
    #[command(subcommand)]
    Question(inbox::QuestionCommand),
    /// Allow or deny what agents ask to do
    #[command(subcommand)]
    Approval(approval::Command),
    /// Manage what agents may do unasked
    #[command(subcommand)]
    Rule(approval::RuleCommand),
    /// Decide about agents that keep waking each other
    #[command(subcommand)]
    Chain(inbox::ChainCommand),
    /// Send what needs a person to chats, phones, mail and webhooks
    #[command(subcommand)]
    Notify(notify::Command),
    /// Show or set how long work may stall before a person is told
    Deadlines(deadlines::Deadlines),
    /// Add up tokens and cost
    Usage(budget::Report),
    /// Bound what the organization, an agent or a task may spend
    #[command(subcommand)]
    Budget(budget::Command),
    /// Pause every agent of the organization
    Pause(budget::PauseAll),
    /// End the organization's pause
    Resume,
    /// See and retry what a model provider has refused
    #[command(subcommand)]
    Provider(budget::ProviderCommand),
    /// List people and agents
    People(people::People),
    /// Invite and remove people, and change their roles
    #[command(subcommand)]
    Member(member::Command),
    /// Make, list and revoke invitations
    #[command(subcommand)]
    Invitation(member::InvitationCommand),
    /// Create an organization
    #[command(subcommand, visible_alias = "org")]
    Organization(account::OrganizationCommand),
    /// Make, list and revoke your personal tokens
    #[command(subcommand)]
    Token(account::TokenCommand),
    /// Store secrets for your agents
    #[command(subcommand)]
    Secret(secret::Command),
    /// Set your password
    Password,
    /// Print a one-time link to the console, on the server's machine
    SignIn(account::Whom),
    /// Reset the password of a person who is locked out, on the server's machine
    Recover(account::Whom),
    /// Read the audit trail, or follow events as they happen
    #[command(visible_alias = "audit")]
    Events(events::Events),
    /// Save a server's address and your token for later commands
    Login(login::Login),
    /// Forget the saved login
    Logout,
    /// Say which server commands reach, and as whom
    Whoami,
    /// Serve Belay's tools over MCP, on stdin and stdout
    Mcp,
    /// Call any operation of the API
    Api(api::Api),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Man { folder: std::path::PathBuf },
}

impl Cli {
    /// Whether it runs a server or a worker, and so deserves every core.
    pub fn is_daemon(&self) -> bool {
        use Command::*;
        matches!(self.command, Up(_) | Tour(_) | Server(_) | Worker(worker::Command::Run))
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let session = &Session::new(self.data_dir, self.json);
        match self.command {
            Command::Up(command) => command.run(session).await,
            Command::Down => down::down(session).await,
            Command::Tour(command) => command.run(session).await,
            Command::Server(settings) => server::serve(settings, session).await,
            Command::Config(settings) => settings.show(session),
            Command::Service(command) => command.run(session).await,
            Command::Doctor(command) => command.run(session).await,
            Command::Backup(command) => command.run(session).await,
            Command::Restore(command) => command.run(session).await,
            Command::Task(command) => command.run(session).await,
            Command::Plan(command) => command.run(session).await,
            Command::Issue(command) => command.run(session).await,
            Command::Project(command) => command.run(session).await,
            Command::Agent(command) => command.run(session).await,
            Command::Team(command) => command.run(session).await,
            Command::Role(command) => command.run(session).await,
            Command::Skill(command) => command.run(session).await,
            Command::Worker(command) => command.run(session).await,
            Command::Message(command) => command.run(session).await,
            Command::Channel(command) => command.run(session).await,
            Command::File(command) => command.run(session).await,
            Command::Schedule(command) => command.run(session).await,
            Command::Reminder(command) => command.run(session).await,
            Command::Trigger(command) => command.run(session).await,
            Command::Memory(command) => command.run(session).await,
            Command::Search(command) => command.run(session).await,
            Command::Inbox(command) => command.run(session).await,
            Command::Question(command) => command.run(session).await,
            Command::Approval(command) => command.run(session).await,
            Command::Rule(command) => command.run(session).await,
            Command::Chain(command) => command.run(session).await,
            Command::Notify(command) => command.run(session).await,
            Command::Deadlines(command) => command.run(session).await,
            Command::Usage(command) => command.run(session).await,
            Command::Budget(command) => command.run(session).await,
            Command::Pause(command) => command.run(session).await,
            Command::Resume => budget::resume(session).await,
            Command::Provider(command) => command.run(session).await,
            Command::People(command) => command.run(session).await,
            Command::Member(command) => command.run(session).await,
            Command::Invitation(command) => command.run(session).await,
            Command::Organization(command) => command.run(session).await,
            Command::Token(command) => command.run(session).await,
            Command::Secret(command) => command.run(session).await,
            Command::Password => account::set_password(session).await,
            Command::SignIn(whom) => whom.sign_in(session).await,
            Command::Recover(whom) => whom.recover(session).await,
            Command::Events(command) => command.run(session).await,
            Command::Login(command) => command.run(session).await,
            Command::Logout => login::logout(session),
            Command::Whoami => login::whoami(session).await,
            Command::Mcp => mcp::serve(session).await,
            Command::Api(command) => command.run(session).await,
            Command::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("Cannot write to {}", folder.display())),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "belay", &mut script);
                say!("{}", String::from_utf8_lossy(&script).trim_end());
                Ok(())
            }
        }
    }
}
