//! The top-level `belay --help`, which lists the commands under headings. clap can only print one
//! flat list, so this module builds the help template from [`GROUPS`].

use std::fmt::Write as _;

use clap::{Command, CommandFactory};

use crate::commands::Cli;

/// The headings, each with its commands. Every top-level command must be listed exactly once.
const GROUPS: &[(&str, &[&str])] = &[
    (
        "Get started",
        &["tour", "up", "down", "login", "logout", "whoami"],
    ),
    (
        "Tasks and projects",
        &["task", "plan", "issue", "project", "report", "search"],
    ),
    (
        "Agents",
        &["agent", "team", "role", "skill", "memory", "secret"],
    ),
    ("Conversations", &["message", "channel", "file", "people"]),
    (
        "Inbox and approvals",
        &["inbox", "question", "approval", "rule", "chain"],
    ),
    ("Automation", &["schedule", "reminder", "trigger", "notify"]),
    (
        "Spending and limits",
        &[
            "usage",
            "budget",
            "deadlines",
            "pause",
            "resume",
            "provider",
        ],
    ),
    (
        "Accounts",
        &[
            "member",
            "invitation",
            "organization",
            "token",
            "password",
            "sign-in",
            "recover",
        ],
    ),
    (
        "Administration",
        &[
            "server", "worker", "service", "config", "doctor", "backup", "restore", "events",
        ],
    ),
    (
        "Scripting and integration",
        &["api", "mcp", "completions", "man"],
    ),
];

const FOOTER: &str = "\
Start here:
  belay tour                                    Watch a demo task, with no agent CLI or API key
  belay up                                      Run Belay on this machine
  belay task create \"Fix it\" -a claude --wait   Give an agent a task and watch its work

Run `belay help COMMAND` to see a command's subcommands and options.";

/// Returns the definition of the whole command line, for parsing, completions and man pages.
pub fn root_command() -> Command {
    let root = Cli::command();
    let template = help_template(&root);
    root.help_template(template).after_help(FOOTER)
}

/// Panics if [`GROUPS`] and the commands do not match. This runs before any arguments are parsed,
/// so a command that is missing from the table fails the first test that runs `belay`.
fn help_template(root: &Command) -> String {
    let listed_names: Vec<&str> = GROUPS
        .iter()
        .flat_map(|(_, names)| names.iter().copied())
        .collect();
    for command in root.get_subcommands() {
        let name = command.get_name();
        let count = listed_names
            .iter()
            .filter(|listed| **listed == name)
            .count();
        assert_eq!(
            count, 1,
            "the command `{name}` must be listed once in help::GROUPS"
        );
    }

    let width = listed_names
        .iter()
        .map(|name| name.len())
        .max()
        .unwrap_or(0);
    let header = root.get_styles().get_header();
    let literal = root.get_styles().get_literal();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        _ = writeln!(template, "\n{header}{heading}:{header:#}");
        for name in *names {
            let Some(command) = root.find_subcommand(name) else {
                panic!("help::GROUPS lists `{name}`, which is not a command");
            };
            _ = writeln!(
                template,
                "  {literal}{name:width$}{literal:#}  {}",
                summary(command)
            );
        }
    }
    _ = write!(
        template,
        "\n{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    template
}

fn summary(command: &Command) -> String {
    let mut summary = command
        .get_about()
        .map(ToString::to_string)
        .unwrap_or_default();
    for alias in command.get_visible_aliases() {
        _ = write!(summary, " [alias: {alias}]");
    }
    summary
}
