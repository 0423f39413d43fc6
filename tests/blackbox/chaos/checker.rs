//! Compares the database with the records of the clients, the agents and the fault injector. It
//! does not use Belay's API.

use std::collections::{HashMap, HashSet};

use rusqlite::Connection;

use super::agent_log::{self, AgentLog, hex};
use super::clients::{ClientRecord, Clients};
use super::cluster::{Cluster, SERVER};
use crate::support::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// Every acknowledged write is stored once, and the event stream announces each task once.
    Acknowledged,
    /// Every line is stored once, and in order.
    Output,
    /// Every message reaches its agent, and no input is delivered twice.
    Inputs,
    /// A run starts once, overlaps no other run of its agent, and is lost only if its own
    /// supervisor is killed.
    Survival,
    NoLeftovers,
    /// Every task is completed, or has an inbox item.
    Finished,
    /// The database is consistent, and no daemon crashed.
    Integrity,
}

pub struct Evidence {
    pub clients: ClientRecord,
    agent_logs: Vec<AgentLog>,
    /// The last run of each supervisor that a fault killed.
    runs_of_killed_supervisors: HashSet<String>,
    leftover_processes: Vec<Process>,
    crashes: Vec<String>,
}

type ReportViolation<'a> = &'a mut dyn FnMut(String);

/// The second column of each row, grouped by the first.
fn query_grouped(database: &Connection, sql: &str) -> HashMap<String, Vec<String>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    let mut statement = database.prepare(sql).unwrap();
    for row in statement
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))
        .unwrap()
    {
        let (key, value) = row.unwrap();
        groups.entry(key).or_default().push(value);
    }
    groups
}

fn query_column(database: &Connection, sql: &str) -> Vec<String> {
    database
        .prepare(sql)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

impl Evidence {
    pub async fn collect_from(
        cluster: &Cluster,
        clients: &Clients,
        killed_supervisors: Vec<(i32, i64)>,
    ) -> Self {
        // A process that was just starting may write its log after its supervisor's death.
        const STARTUP_GRACE_MICROS: i64 = 10_000_000;
        let agent_logs = agent_log::read_all(&cluster.belay.scratch.path("agent-logs"));
        let last_run = |(pid, at): (i32, i64)| {
            let candidates = agent_logs.iter().filter(|log| {
                log.starts[0].0 == pid && log.starts[0].1 < at + STARTUP_GRACE_MICROS
            });
            candidates
                .max_by_key(|log| log.starts[0].1)
                .map(|log| log.run.clone())
        };
        let runs_of_killed_supervisors = killed_supervisors
            .into_iter()
            .filter_map(last_run)
            .collect();

        let mut crashes = cluster.exits.take();
        crashes.retain(|last_line| {
            !["disk is full", "No space left", "disk I/O"]
                .iter()
                .any(|full| last_line.contains(full))
        });
        for log in (0..=SERVER).map(|machine| cluster.daemon(machine).log()) {
            let is_bug =
                |line: &&str| line.contains("panicked") || line.contains("skipped a report");
            crashes.extend(log.lines().filter(is_bug).map(str::to_owned));
        }
        Self {
            clients: clients.record(),
            agent_logs,
            runs_of_killed_supervisors,
            leftover_processes: cluster.leftover_processes().await,
            crashes,
        }
    }

    pub fn summary(&self, database: &Connection) -> String {
        let ClientRecord {
            tasks,
            messages,
            retries,
            ..
        } = &self.clients;
        let count = |rows: &str| {
            query_column(
                database,
                &format!("SELECT format('%d', count(*)) FROM {rows}"),
            )
            .remove(0)
        };
        format!(
            "acknowledged: {} tasks, {} messages, {} posts by agents; sent again: {retries:?}\n\
             agent processes: {}, of which lost with their supervisors: {}; lines: {}; blocked tasks: {}",
            tasks.len(),
            messages.len(),
            self.agent_logs
                .iter()
                .filter(|agent_log| agent_log.posted)
                .count(),
            self.agent_logs.len(),
            self.lost(database).len(),
            count("activity WHERE kind IN ('output', 'text')"),
            count("tasks WHERE state = 'blocked'"),
        )
    }

    pub fn check(&self, database: &Connection) -> Vec<(Invariant, String)> {
        let mut violations = Vec::new();
        let lost = self.lost(database);
        self.acknowledged(database, &mut |description| {
            violations.push((Invariant::Acknowledged, description))
        });
        self.output(database, &lost, &mut |description| {
            violations.push((Invariant::Output, description))
        });
        self.inputs(database, &lost, &mut |description| {
            violations.push((Invariant::Inputs, description))
        });
        self.survival(&lost, &mut |description| {
            violations.push((Invariant::Survival, description))
        });
        violations.extend(
            self.leftover_processes
                .iter()
                .map(|process| (Invariant::NoLeftovers, process.command_line.clone())),
        );
        let unfinished = "SELECT format('T%d is %s', number, state) FROM tasks
            WHERE state != 'completed' AND id NOT IN (SELECT subject FROM attention)
            UNION ALL SELECT format('the item %s is %s', hex(id), state) FROM work_items
            WHERE state IN ('queued', 'active')";
        violations.extend(
            query_column(database, unfinished)
                .into_iter()
                .map(|description| (Invariant::Finished, description)),
        );
        let damage = "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'
            UNION ALL SELECT \"table\" || ' refers to a missing row' FROM pragma_foreign_key_check";
        violations.extend(
            query_column(database, damage)
                .into_iter()
                .chain(self.crashes.clone())
                .map(|description| (Invariant::Integrity, description)),
        );
        violations
    }

    /// The runs whose process did not finish, or that Belay reports as interrupted, each with a
    /// description.
    fn lost(&self, database: &Connection) -> HashMap<&str, String> {
        let errors = query_grouped(
            database,
            "SELECT hex(run), text FROM activity WHERE kind IN ('error', 'gap')",
        );
        let stored = "SELECT hex(run), format('%d', count(*)) FROM activity WHERE kind IN ('output', 'text') GROUP BY run";
        let stored = query_grouped(database, stored);
        let description =
            |agent_log: &AgentLog| match (errors.get(&agent_log.run), agent_log.printed) {
                (Some(errors), _) => Some(errors.join(" ")),
                (None, None) => Some("the process did not finish".to_owned()),
                // A run whose task was already completed ends with no error, whatever interrupted
                // it.
                (None, Some(printed)) => {
                    let is_complete = stored
                        .get(&agent_log.run)
                        .is_some_and(|lines| lines[0] == printed.to_string());
                    (!is_complete && self.runs_of_killed_supervisors.contains(&agent_log.run))
                        .then(|| "the last lines were lost with the supervisor".to_owned())
                }
            };
        self.agent_logs
            .iter()
            .filter_map(|agent_log| Some((agent_log.run.as_str(), description(agent_log)?)))
            .collect()
    }

    fn acknowledged(&self, database: &Connection, report: ReportViolation) {
        let tasks = query_grouped(database, "SELECT title, 'T' || number FROM tasks");
        let messages = query_grouped(
            database,
            "SELECT replace(body, '-', ''), hex(id) FROM messages",
        );
        let message = |body: &str| {
            messages
                .get(&body.replace('-', ""))
                .cloned()
                .unwrap_or_default()
        };
        let mut announced = HashMap::<_, usize>::new();
        for key in &self.clients.announced {
            *announced.entry(key).or_default() += 1;
        }
        for (title, key) in &self.clients.tasks {
            if tasks.get(title).is_none_or(|keys| *keys != [key.as_str()]) {
                report(format!(
                    "{title} was acknowledged as {key}, and is stored as {:?}",
                    tasks.get(title)
                ));
            }
        }
        for key in tasks
            .values()
            .flatten()
            .filter(|key| announced.get(key) != Some(&1))
        {
            report(format!(
                "the event stream announced {key} {:?} times",
                announced.get(key)
            ));
        }
        for (body, id) in self
            .clients
            .messages
            .iter()
            .filter(|(body, id)| message(body) != [hex(id)])
        {
            report(format!(
                "{body} was acknowledged as {id}, and is stored as {:?}",
                message(body)
            ));
        }
        for agent_log in &self.agent_logs {
            let copies = message(&format!("posted{}", agent_log.run.to_lowercase())).len();
            if copies > 1 || copies == 0 && agent_log.posted {
                report(format!(
                    "the post of the run {} is stored {copies} times",
                    agent_log.run
                ));
            }
        }
    }

    /// For a lost process, a prefix of the output is stored, which may end within a line.
    fn output(&self, database: &Connection, lost: &HashMap<&str, String>, report: ReportViolation) {
        let sql =
            "SELECT hex(run), text FROM activity WHERE kind IN ('output', 'text') ORDER BY id";
        let mut stored = query_grouped(database, sql);
        for AgentLog { run, printed, .. } in &self.agent_logs {
            let lines = stored.remove(run).unwrap_or_default();
            let is_lost = lost.contains_key(run.as_str());
            let wrong = (1..)
                .zip(&lines)
                .find(|(number, line)| **line != format!("line {number}"));
            match wrong {
                Some((number, line))
                    if is_lost && number == lines.len() && !line.ends_with(char::is_numeric) => {}
                Some((number, line)) => report(format!(
                    "line {number} of the run {run} is stored as `{line}`"
                )),
                None if is_lost || Some(lines.len()) == *printed => {}
                None => report(format!(
                    "the run {run} printed {printed:?} lines, and {} are stored",
                    lines.len()
                )),
            }
        }
        for run in stored.keys() {
            report(format!("the run {run} has output, and never had a process"));
        }
    }

    /// A message is delivered again only after the process that received it was lost.
    fn inputs(&self, database: &Connection, lost: &HashMap<&str, String>, report: ReportViolation) {
        let mut receivers = HashMap::<_, Vec<&AgentLog>>::new();
        for agent_log in &self.agent_logs {
            for received in [&agent_log.inputs, &agent_log.messages] {
                if HashSet::<_>::from_iter(received).len() < received.len() {
                    report(format!("the run {} was given {received:?}", agent_log.run));
                }
            }
            for body in &agent_log.messages {
                receivers.entry(body).or_default().push(agent_log);
            }
        }
        let given_up = "SELECT m.body FROM messages m WHERE m.conversation IN (
            SELECT conversation FROM attention WHERE kind = 'blocked_task'
            UNION SELECT conversation FROM messages WHERE kind = 'notice' AND body LIKE '% could not answer.%')";
        let given_up = HashSet::<_>::from_iter(query_column(database, given_up));
        for (body, _) in &self.clients.messages {
            let mut runs = receivers.remove(body).unwrap_or_default();
            runs.sort_by_key(|agent_log| agent_log.starts[0].1);
            let names = Vec::from_iter(runs.iter().map(|agent_log| &agent_log.run));
            match names.split_last() {
                None if given_up.contains(body) => {}
                Some((_, earlier)) if earlier.iter().all(|run| lost.contains_key(run.as_str())) => {
                }
                _ => report(format!("{body} was given to the runs {names:?}")),
            }
        }
    }

    fn survival(&self, lost: &HashMap<&str, String>, report: ReportViolation) {
        for (run, description) in lost
            .iter()
            .filter(|(run, _)| !self.runs_of_killed_supervisors.contains(**run))
        {
            report(format!(
                "the run {run} was lost although its supervisor was not killed: {description}"
            ));
        }
        for agent_log in self
            .agent_logs
            .iter()
            .filter(|agent_log| agent_log.starts.len() > 1 || agent_log.overlapped_run.is_some())
        {
            report(format!(
                "the run {} started {} times, and overlapped {:?}",
                agent_log.run,
                agent_log.starts.len(),
                agent_log.overlapped_run
            ));
        }
    }
}
