//! The top-level commands. Each has a module of the same name.
//!
//! To add a command, add its module, a [`Command`] variant and an arm in [`Cli::run`], and list it
//! under a heading in `help.rs`. Doc comments on clap types are the text of `--help`.

mod agent;
mod api;
mod approval;
mod backup;
mod budget;
mod chain;
mod channel;
mod completions;
mod config;
mod deadlines;
mod doctor;
mod down;
mod events;
mod file;
mod inbox;
mod invitation;
mod issue;
mod login;
mod logout;
mod man;
mod mcp;
mod member;
mod memory;
mod message;
mod notify;
mod organization;
mod password;
mod pause;
mod people;
mod plan;
mod project;
mod provider;
mod question;
mod recover;
mod reminder;
mod report;
mod restore;
mod resume;
mod role;
mod rule;
mod schedule;
mod search;
mod secret;
mod server;
mod service;
mod sign_in;
mod skill;
mod task;
mod team;
mod token;
mod tour;
mod trigger;
mod up;
mod usage;
mod whoami;
mod worker;

use crate::args::config::ServerConfigArgs;
use crate::context::Context;
use crate::local::DataDir;

/// A self-hosted control plane for coding agents
#[derive(clap::Parser)]
#[command(name = "belay", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    #[command(flatten)]
    data_dir: DataDir,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Watch a scripted agent complete a demo task, with no agent CLI or API key
    Tour(tour::TourArgs),
    /// Run a server and a local worker, with an agent for each agent CLI found
    Up(up::UpArgs),
    /// Stop this machine's server, worker and agents
    Down,
    /// Log in to a server, and save the login for later commands
    Login(login::LoginArgs),
    /// Remove the saved login
    Logout,
    /// Show which server you are connected to, and as whom
    Whoami,

    /// Create, watch, review and merge tasks
    #[command(subcommand)]
    Task(task::TaskCommand),
    /// Create a graph of dependent tasks from a YAML file
    #[command(subcommand)]
    Plan(plan::PlanCommand),
    /// Open and track issues
    #[command(subcommand)]
    Issue(issue::IssueCommand),
    /// Manage projects, their repositories and their members
    #[command(subcommand)]
    Project(project::ProjectCommand),
    /// Report what merged, what needs you, what failed and what it cost
    Report(report::ReportArgs),
    /// Search tasks, issues and messages
    Search(search::SearchArgs),

    /// Create, configure, start and stop agents
    #[command(subcommand)]
    Agent(agent::AgentCommand),
    /// Group agents into teams, where the first free agent takes a task
    #[command(subcommand)]
    Team(team::TeamCommand),
    /// Manage roles, which are templates for new agents
    #[command(subcommand)]
    Role(role::RoleCommand),
    /// Manage skills, which are SKILL.md folders that agents can use
    #[command(subcommand)]
    Skill(skill::SkillCommand),
    /// Manage the notes that agents and projects remember
    #[command(subcommand, visible_alias = "note")]
    Memory(memory::MemoryCommand),
    /// Store secrets, such as API keys, for your agents
    #[command(subcommand)]
    Secret(secret::SecretCommand),

    /// Read and send messages in channels, direct conversations and threads
    #[command(subcommand)]
    Message(message::MessageCommand),
    /// Manage channels and their members
    #[command(subcommand)]
    Channel(channel::ChannelCommand),
    /// Upload, download and attach files
    #[command(subcommand)]
    File(file::FileCommand),
    /// List people and agents
    People(people::PeopleArgs),

    /// List and resolve the items that need your attention
    #[command(visible_alias = "attention")]
    Inbox(inbox::InboxArgs),
    /// List and answer agents' questions
    #[command(subcommand)]
    Question(question::QuestionCommand),
    /// Allow or deny agents' requests to use a tool
    #[command(subcommand)]
    Approval(approval::ApprovalCommand),
    /// Manage the rules that let agents use a tool without approval
    #[command(subcommand)]
    Rule(rule::RuleCommand),
    /// Continue or end a chain of agents that keep waking each other
    #[command(subcommand)]
    Chain(chain::ChainCommand),

    /// Create tasks and plans, or message agents, on a schedule
    #[command(subcommand)]
    Schedule(schedule::ScheduleCommand),
    /// List and cancel the reminders that agents have set
    #[command(subcommand)]
    Reminder(reminder::ReminderCommand),
    /// Create tasks from incoming webhooks
    #[command(subcommand)]
    Trigger(trigger::TriggerCommand),
    /// Send inbox items to chat apps, phones, email and webhooks
    #[command(subcommand)]
    Notify(notify::NotifyCommand),

    /// Report token usage and cost
    Usage(usage::UsageArgs),
    /// Limit what the organization, an agent or a task may spend
    #[command(subcommand)]
    Budget(budget::BudgetCommand),
    /// Show or set how long work may stall before a person is alerted
    Deadlines(deadlines::DeadlinesArgs),
    /// Pause all agents in the organization
    Pause(pause::PauseArgs),
    /// Resume all agents after `belay pause`
    Resume,
    /// List and retry model providers' rate limits and login failures
    #[command(subcommand)]
    Provider(provider::ProviderCommand),

    /// Invite and remove people, and change their roles
    #[command(subcommand)]
    Member(member::MemberCommand),
    /// Create, list and revoke invitations
    #[command(subcommand)]
    Invitation(invitation::InvitationCommand),
    /// Create or show an organization
    #[command(subcommand, visible_alias = "org")]
    Organization(organization::OrganizationCommand),
    /// Create, list and revoke your personal API tokens
    #[command(subcommand)]
    Token(token::TokenCommand),
    /// Set your password
    Password,
    /// Print a one-time sign-in link to the console (run on the server's machine)
    SignIn(sign_in::PersonArgs),
    /// Reset a locked-out person's password (run on the server's machine)
    Recover(sign_in::PersonArgs),

    /// Run only the server
    Server(ServerConfigArgs),
    /// Enroll, run and manage workers, the machines that run agents
    #[command(subcommand)]
    Worker(worker::WorkerCommand),
    /// Run Belay as a systemd or launchd service
    #[command(subcommand)]
    Service(service::ServiceCommand),
    /// Validate server.toml and worker.toml, and print the effective settings
    Config(ServerConfigArgs),
    /// Check this machine's connection, clock, disk, git and runtimes, and suggest fixes
    Doctor(doctor::DoctorArgs),
    /// Back up the server's database, blobs and keys to one file, even while it runs
    Backup(backup::BackupArgs),
    /// Verify a backup and restore it into the data folder
    Restore(restore::RestoreArgs),
    /// Read the audit trail, or follow events as they happen
    #[command(visible_alias = "audit")]
    Events(events::EventsArgs),

    /// Call any API operation by name
    Api(api::ApiArgs),
    /// Serve Belay's tools over MCP, on standard input and output
    Mcp(mcp::McpArgs),
    /// Print a shell completion script
    Completions(completions::CompletionsArgs),
    /// Write the man pages to a folder
    Man(man::ManArgs),
}

impl Cli {
    /// Whether the command runs a server or a worker, and so needs a multi-threaded runtime.
    pub fn is_daemon(&self) -> bool {
        matches!(
            self.command,
            Command::Up(_)
                | Command::Tour(_)
                | Command::Server(_)
                | Command::Worker(worker::WorkerCommand::Run)
        )
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let ctx = &Context::new(self.data_dir, self.json);
        match self.command {
            Command::Tour(args) => args.run(ctx).await,
            Command::Up(args) => args.run(ctx).await,
            Command::Down => down::run(ctx).await,
            Command::Login(args) => args.run(ctx).await,
            Command::Logout => logout::run(ctx),
            Command::Whoami => whoami::run(ctx).await,
            Command::Task(command) => command.run(ctx).await,
            Command::Plan(command) => command.run(ctx).await,
            Command::Issue(command) => command.run(ctx).await,
            Command::Project(command) => command.run(ctx).await,
            Command::Report(args) => args.run(ctx).await,
            Command::Search(args) => args.run(ctx).await,
            Command::Agent(command) => command.run(ctx).await,
            Command::Team(command) => command.run(ctx).await,
            Command::Role(command) => command.run(ctx).await,
            Command::Skill(command) => command.run(ctx).await,
            Command::Memory(command) => command.run(ctx).await,
            Command::Secret(command) => command.run(ctx).await,
            Command::Message(command) => command.run(ctx).await,
            Command::Channel(command) => command.run(ctx).await,
            Command::File(command) => command.run(ctx).await,
            Command::People(args) => args.run(ctx).await,
            Command::Inbox(args) => args.run(ctx).await,
            Command::Question(command) => command.run(ctx).await,
            Command::Approval(command) => command.run(ctx).await,
            Command::Rule(command) => command.run(ctx).await,
            Command::Chain(command) => command.run(ctx).await,
            Command::Schedule(command) => command.run(ctx).await,
            Command::Reminder(command) => command.run(ctx).await,
            Command::Trigger(command) => command.run(ctx).await,
            Command::Notify(command) => command.run(ctx).await,
            Command::Usage(args) => args.run(ctx).await,
            Command::Budget(command) => command.run(ctx).await,
            Command::Deadlines(args) => args.run(ctx).await,
            Command::Pause(args) => args.run(ctx).await,
            Command::Resume => resume::run(ctx).await,
            Command::Provider(command) => command.run(ctx).await,
            Command::Member(command) => command.run(ctx).await,
            Command::Invitation(command) => command.run(ctx).await,
            Command::Organization(command) => command.run(ctx).await,
            Command::Token(command) => command.run(ctx).await,
            Command::Password => password::run(ctx).await,
            Command::SignIn(args) => sign_in::run(ctx, args).await,
            Command::Recover(args) => recover::run(ctx, args).await,
            Command::Server(args) => server::run(ctx, args).await,
            Command::Worker(command) => command.run(ctx).await,
            Command::Service(command) => command.run(ctx).await,
            Command::Config(args) => config::run(ctx, args),
            Command::Doctor(args) => args.run(ctx).await,
            Command::Backup(args) => args.run(ctx).await,
            Command::Restore(args) => args.run(ctx).await,
            Command::Events(args) => args.run(ctx).await,
            Command::Api(args) => args.run(ctx).await,
            Command::Mcp(args) => args.run(ctx).await,
            Command::Completions(args) => args.run(),
            Command::Man(args) => args.run(),
        }
    }
}
