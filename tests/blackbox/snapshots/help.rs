//! The help of every command.

use super::{assert_snapshot, section};
use crate::support::*;

#[tokio::test]
async fn help_of_every_command() {
    let scratch = Scratch::new();
    let mut snapshot = String::new();
    let mut pending = vec![String::new()];
    while let Some(command) = pending.pop() {
        let words: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        let help = run(scratch.belay(&words)).await.ok();
        snapshot += &section(&format!("belay{command}"), &help);
        for name in subcommands(&help).into_iter().rev() {
            pending.push(format!("{command} {name}"));
        }
    }
    assert_contains(&snapshot, "===== belay task create =====");
    assert_snapshot("help", &snapshot);
}

/// The commands that a help page lists, under whatever headings.
fn subcommands(help: &str) -> Vec<&str> {
    let usage = help
        .lines()
        .find(|line| line.starts_with("Usage:"))
        .expect("help has a usage line");
    if !usage.ends_with("<COMMAND>") && !usage.ends_with("[COMMAND]") {
        return Vec::new();
    }
    let mut names = Vec::new();
    for line in help.lines() {
        if let Some(entry) = line.strip_prefix("  ")
            && let Some((name, _summary)) = entry.split_once("  ")
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && !name.contains(' ')
            && name != "help"
        {
            names.push(name);
        }
    }
    names
}
