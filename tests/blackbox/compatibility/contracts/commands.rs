//! The contract of a command, read from its short help.

use super::contract::Contract;

pub fn command_contract(command: &str, help: &str) -> Contract {
    let mut contract = Contract::default();
    let command = format!("belay {command}");
    contract.guarantee(&command, "has help");

    // The usage line names an option only if it is required.
    let usage = help
        .lines()
        .find(|line| line.starts_with("Usage:"))
        .expect("help has a usage line");
    for word in usage.split(' ') {
        if word.starts_with("--") || word.starts_with("<--") || word == "<COMMAND>" {
            contract.restrict(&command, format!("requires {word}"));
        }
    }

    let mut position = 0;
    for entry in entries(help) {
        let (syntax, description) = entry.split_once("  ").unwrap_or((&entry, ""));
        let subject = if syntax.starts_with('-') {
            read_option(&mut contract, &command, syntax)
        } else {
            position += 1;
            if syntax.starts_with('<') {
                contract.restrict(&command, format!("requires argument {position}"));
            }
            format!("{command} argument {position}")
        };
        contract.add_subject(&subject);
        if syntax.ends_with("...") {
            contract.guarantee(&subject, "takes several values");
        }
        read_annotations(&mut contract, &subject, description);
    }
    contract
}

/// Each option and positional argument, with its description joined onto one line.
fn entries(help: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    let mut in_entry = false;
    for line in help.lines() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if (1..=6).contains(&indent) && content.starts_with(['-', '<', '[']) {
            entries.push(content.to_owned());
            in_entry = true;
        } else if in_entry && indent > 6 {
            entries
                .last_mut()
                .unwrap()
                .push_str(&format!("  {content}"));
        } else {
            in_entry = false;
        }
    }
    entries
}

/// Reads syntax such as `-a, --assignee <ASSIGNEE>`, and returns the option's subject.
fn read_option(contract: &mut Contract, command: &str, syntax: &str) -> String {
    let (short, long) = syntax.split_once(", ").unwrap_or(("", syntax));
    let name = long.split([' ', '[', '=', '.']).next().unwrap();
    let subject = format!("{command} {name}");
    if !short.is_empty() {
        contract.guarantee(&subject, format!("has the short form {short}"));
    }
    if long.contains('[') {
        contract.guarantee(&subject, "takes a value");
    } else if long.contains('<') {
        contract.guarantee(&subject, "takes a value");
        contract.restrict(&subject, "requires a value");
    }
    subject
}

fn read_annotations(contract: &mut Contract, subject: &str, description: &str) {
    for bracketed in description.split('[').skip(1) {
        let Some((label, value)) = bracketed.split(']').next().unwrap().split_once(": ") else {
            continue;
        };
        match label {
            "env" => contract.guarantee(
                subject,
                format!("reads {}", value.split('=').next().unwrap()),
            ),
            // "never", and a default of several words, are descriptions and not values.
            "default" if value != "never" && !value.contains(' ') => {
                contract.guarantee(subject, format!("defaults to {value}"))
            }
            "alias" | "aliases" => {
                for alias in value.split(", ") {
                    contract.guarantee(subject, format!("has the alias {alias}"));
                }
            }
            "possible values" => {
                contract.restrict(subject, "accepts only listed values");
                for possible in value.split(", ") {
                    contract.guarantee(subject, format!("accepts {possible}"));
                }
            }
            _ => {}
        }
    }
}
