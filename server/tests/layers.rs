//! Enforces the structure that `docs/architecture.md` describes, by reading the server's sources.

use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// From the top down. A module may use only the modules after it.
const LAYERS: &[&str] = &[
    "server",
    "transport",
    "worker_link",
    "background",
    "admin",
    "api",
    "app",
    "reactions",
    "services",
    "db",
    "integrations",
    "blob_store",
    "self_binary",
    "store",
    "domain_events",
    "keys",
    "config",
    "metrics",
    "backoff",
    "error",
    "database_damage",
];

/// The same for the modules of `services`.
const SERVICES: &[&str] = &[
    "clock_jumps",
    "deadlines",
    "scheduler",
    "jobs",
    "runs",
    "prompts",
    "tunnels",
    "admission",
    "run_modes",
    "sandbox",
    "skill_folders",
    "approval_rules",
    "revisions",
    "memory",
    "automation",
    "messaging",
    "spending",
    "models",
    "consumers",
    "notifications",
    "search_index",
    "resolve",
    "run_control",
    "authz",
    "prompt_format",
    "task_graph",
    "inbox_audience",
    "participants",
    "wait_reason",
    "workspace_names",
    "conversation_info",
    "backup_files",
    "validate",
];

/// The only layers that may contain SQL or build a query.
const SQL_LAYERS: &[&str] = &["db", "store"];

const SQL_KEYWORDS: &[&str] = &[
    "SELECT", "INSERT", "UPDATE", "WHERE", "ORDER", "JOIN", "PRAGMA", "VACUUM", "EXISTS", "NULL",
    "AND",
];

/// What one source file refers to.
#[derive(Default)]
struct References {
    /// Paths within the crate, such as `["db", "tasks", "Task"]`.
    paths: Vec<Vec<String>>,
    sql: Vec<String>,
}

fn is_punct(token: Option<&TokenTree>, character: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == character)
}

/// Expands the path at the start of `tokens`, including any `{a, b}` groups.
fn expand_path(mut path: Vec<String>, tokens: &[TokenTree], found: &mut Vec<Vec<String>>) {
    match tokens.first() {
        Some(TokenTree::Group(group)) => {
            let inner: Vec<TokenTree> = group.stream().into_iter().collect();
            for branch in inner.split(|token| is_punct(Some(token), ',')) {
                expand_path(path.clone(), branch, found);
            }
            return;
        }
        Some(TokenTree::Ident(name)) if name == "crate" => path.clear(),
        Some(TokenTree::Ident(name)) if name == "super" => _ = path.pop(),
        Some(TokenTree::Ident(name)) => path.push(name.to_string()),
        _ => return,
    }
    if is_punct(tokens.get(1), ':') && is_punct(tokens.get(2), ':') {
        expand_path(path, &tokens[3..], found);
    } else {
        found.push(path);
    }
}

fn collect_references(module: &[String], stream: TokenStream, references: &mut References) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let previous = tokens[..index].last();
        match token {
            // Attributes, which include doc comments.
            TokenTree::Group(_)
                if is_punct(previous, '#') || is_inner_attribute(&tokens[..index]) => {}
            TokenTree::Group(group) => collect_references(module, group.stream(), references),
            TokenTree::Ident(name) if name == "crate" || name == "super" => {
                let continues_a_path =
                    index > 1 && is_punct(previous, ':') && is_punct(tokens.get(index - 2), ':');
                if !continues_a_path && is_punct(tokens.get(index + 1), ':') {
                    expand_path(module.to_vec(), &tokens[index..], &mut references.paths);
                }
            }
            TokenTree::Ident(name) if name == "rusqlite" || name == "Filter" => {
                references.sql.push(name.to_string())
            }
            TokenTree::Literal(literal) if is_sql(&literal.to_string()) => {
                references.sql.push(literal.to_string())
            }
            _ => {}
        }
    }
}

fn is_inner_attribute(before: &[TokenTree]) -> bool {
    matches!(before, [.., hash, bang] if is_punct(Some(hash), '#') && is_punct(Some(bang), '!'))
}

fn is_sql(literal: &str) -> bool {
    let mut words =
        literal.split(|character: char| !character.is_alphanumeric() && character != '_');
    literal.contains("= ?") || words.any(|word| SQL_KEYWORDS.contains(&word))
}

/// Whether `from` comes after `to` in `order`.
fn points_up(order: &[&str], from: Option<&String>, to: Option<&String>) -> bool {
    let position = |name: Option<&String>| {
        order
            .iter()
            .position(|listed| Some(*listed) == name.map(String::as_str))
    };
    matches!((position(from), position(to)), (Some(from), Some(to)) if from > to)
}

/// The rules that one module breaks. `module` is its path, such as `["db", "tasks"]`.
fn violations(module: &[String], source: &str) -> Vec<String> {
    let mut references = References::default();
    collect_references(module, source.parse().unwrap(), &mut references);

    let layer = module[0].as_str();
    let mut found = Vec::new();
    if !LAYERS.contains(&layer) {
        found.push("is not listed in LAYERS".to_owned());
    }
    if layer == "services"
        && module
            .get(1)
            .is_some_and(|name| !SERVICES.contains(&name.as_str()))
    {
        found.push("is not listed in SERVICES".to_owned());
    }
    for path in references.paths {
        let within_services =
            layer == "services" && path.first().is_some_and(|first| first == "services");
        if points_up(LAYERS, module.first(), path.first())
            || (within_services && points_up(SERVICES, module.get(1), path.get(1)))
        {
            found.push(format!("uses {}, which is above it", path.join("::")));
        }
    }
    for sql in references.sql {
        // `error` names rusqlite only to convert its errors.
        if !SQL_LAYERS.contains(&layer) && (layer, sql.as_str()) != ("error", "rusqlite") {
            found.push(format!("has SQL outside db: {sql}"));
        }
    }
    found
}

fn check_folder(folder: &Path, parent: &[String], found: &mut Vec<String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.to_vec();
        if name != "mod" {
            module.push(name.to_owned());
        }
        if path.is_dir() {
            check_folder(&path, &module, found);
        } else if name != "lib" && path.extension().is_some_and(|extension| extension == "rs") {
            for violation in violations(&module, &fs::read_to_string(&path).unwrap()) {
                found.push(format!("{} {violation}", module.join("::")));
            }
        }
    }
}

#[test]
fn imports_point_down_and_sql_stays_in_db() {
    let mut found = Vec::new();
    check_folder(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &[],
        &mut found,
    );
    found.sort();
    assert!(
        found.is_empty(),
        "see docs/architecture.md:\n{}",
        found.join("\n")
    );
}

#[test]
fn each_rule_can_fail() {
    let cases = [
        ("db::tasks", "use crate::{store::Tx, services::authz};", 1),
        ("db::tasks", "fn f() { super::super::api::call() }", 1),
        (
            "services::authz::access",
            "use crate::services::{paging, scheduler::dispatch};",
            1,
        ),
        ("api::tasks", r#"fn f() { tx.all("WHERE org = ?") }"#, 1),
        ("helpers", "", 1),
        (
            "api::tasks",
            "/// SELECT in a comment\nuse crate::db::tasks;",
            0,
        ),
    ];
    for (module, source, expected) in cases {
        let module: Vec<String> = module.split("::").map(str::to_owned).collect();
        assert_eq!(violations(&module, source).len(), expected, "{source}");
    }
}
