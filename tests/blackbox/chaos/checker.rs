//! Holds the database against what the clients, the agents and the faults each wrote down. It asks Belay nothing.

use std::collections::{HashMap, HashSet};

use rusqlite::Connection;

use super::agent_log::{self, Ledger, hex};
use super::clients::{Clients, Record};
use super::cluster::{Cluster, SERVER};
use crate::support::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// Every acknowledged write is stored once, and the event stream announces each task once.
    Acknowledged,
    /// Every line is stored once, and in order.
    Output,
    /// Every message reaches its agent, and no input comes twice.
    Inputs,
    /// A run starts once, alone, and is lost only with its own supervisor.
    Survival,
    NoLeftovers,
    /// Every task is completed, or on a person's list.
    Finished,
    /// The database is sound, and no daemon crashed.
    Integrity,
}

pub struct Evidence {
    pub clients: Record,
    ledgers: Vec<Ledger>,
    /// The runs that were the last of a supervisor which a fault killed.
    bereft: HashSet<String>,
    leftovers: Vec<Process>,
    crashes: Vec<String>,
}

type Broken<'a> = &'a mut dyn FnMut(String);

/// The second column of each row, by the first.
fn grouped(database: &Connection, sql: &str) -> HashMap<String, Vec<String>> {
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

fn column(database: &Connection, sql: &str) -> Vec<String> {
    database
        .prepare(sql)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

impl Evidence {
    pub async fn gather(
        cluster: &Cluster,
        clients: &Clients,
        killed_supervisors: Vec<(i32, i64)>,
    ) -> Self {
        // A process that was just starting signs its ledger after its supervisor's death.
        const SIGNING_MICROS: i64 = 10_000_000;
        let ledgers = agent_log::read_all(&cluster.belay.scratch.path("ledgers"));
        let last_run = |(pid, at): (i32, i64)| {
            let its = ledgers
                .iter()
                .filter(|it| it.starts[0].0 == pid && it.starts[0].1 < at + SIGNING_MICROS);
            its.max_by_key(|it| it.starts[0].1).map(|it| it.run.clone())
        };
        let bereft = killed_supervisors
            .into_iter()
            .filter_map(last_run)
            .collect();

        let mut crashes = cluster.exits.take();
        crashes.retain(|words| {
            !["disk is full", "No space left", "disk I/O"]
                .iter()
                .any(|full| words.contains(full))
        });
        for log in (0..=SERVER).map(|machine| cluster.daemon(machine).log()) {
            let is_bug =
                |line: &&str| line.contains("panicked") || line.contains("skipped a report");
            crashes.extend(log.lines().filter(is_bug).map(str::to_owned));
        }
        Self {
            clients: clients.record(),
            ledgers,
            bereft,
            leftovers: cluster.leftovers().await,
            crashes,
        }
    }

    pub fn summary(&self, database: &Connection) -> String {
        let Record {
            tasks,
            messages,
            retries,
            ..
        } = &self.clients;
        let count = |rows: &str| {
            column(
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
            self.ledgers.iter().filter(|ledger| ledger.posted).count(),
            self.ledgers.len(),
            self.lost(database).len(),
            count("activity WHERE kind IN ('output', 'text')"),
            count("tasks WHERE state = 'blocked'"),
        )
    }

    pub fn check(&self, database: &Connection) -> Vec<(Promise, String)> {
        let (mut all, lost) = (Vec::new(), self.lost(database));
        self.acknowledged(database, &mut |how| all.push((Promise::Acknowledged, how)));
        self.output(database, &lost, &mut |how| all.push((Promise::Output, how)));
        self.inputs(database, &lost, &mut |how| all.push((Promise::Inputs, how)));
        self.survival(&lost, &mut |how| all.push((Promise::Survival, how)));
        all.extend(
            self.leftovers
                .iter()
                .map(|process| (Promise::NoLeftovers, process.command_line.clone())),
        );
        let unfinished = "SELECT format('T%d is %s', number, state) FROM tasks
            WHERE state != 'completed' AND id NOT IN (SELECT subject FROM attention)
            UNION ALL SELECT format('the item %s is %s', hex(id), state) FROM work_items
            WHERE state IN ('queued', 'active')";
        all.extend(
            column(database, unfinished)
                .into_iter()
                .map(|how| (Promise::Finished, how)),
        );
        let damage = "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'
            UNION ALL SELECT \"table\" || ' refers to a missing row' FROM pragma_foreign_key_check";
        all.extend(
            column(database, damage)
                .into_iter()
                .chain(self.crashes.clone())
                .map(|how| (Promise::Integrity, how)),
        );
        all
    }

    /// The processes that did not reach their end, or that Belay says were cut short, each with how.
    fn lost(&self, database: &Connection) -> HashMap<&str, String> {
        let errors = grouped(
            database,
            "SELECT hex(run), text FROM activity WHERE kind IN ('error', 'gap')",
        );
        let stored = "SELECT hex(run), format('%d', count(*)) FROM activity WHERE kind IN ('output', 'text') GROUP BY run";
        let stored = grouped(database, stored);
        let how = |ledger: &Ledger| match (errors.get(&ledger.run), ledger.printed) {
            (Some(errors), _) => Some(errors.join(" ")),
            (None, None) => Some("it did not reach its end".to_owned()),
            // A run whose task was complete already ends with no error, whatever cut it short.
            (None, Some(printed)) => {
                let whole = stored
                    .get(&ledger.run)
                    .is_some_and(|lines| lines[0] == printed.to_string());
                (!whole && self.bereft.contains(&ledger.run))
                    .then(|| "its last lines went with it".to_owned())
            }
        };
        self.ledgers
            .iter()
            .filter_map(|ledger| Some((ledger.run.as_str(), how(ledger)?)))
            .collect()
    }

    fn acknowledged(&self, database: &Connection, broken: Broken) {
        let tasks = grouped(database, "SELECT title, 'T' || number FROM tasks");
        let messages = grouped(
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
        self.clients
            .announced
            .iter()
            .for_each(|key| *announced.entry(key).or_default() += 1);
        for (title, key) in &self.clients.tasks {
            if tasks.get(title).is_none_or(|keys| *keys != [key.as_str()]) {
                broken(format!(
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
            broken(format!(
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
            broken(format!(
                "{body} was acknowledged as {id}, and is stored as {:?}",
                message(body)
            ));
        }
        for ledger in &self.ledgers {
            let copies = message(&format!("posted{}", ledger.run.to_lowercase())).len();
            if copies > 1 || copies == 0 && ledger.posted {
                broken(format!(
                    "the post of the run {} is stored {copies} times",
                    ledger.run
                ));
            }
        }
    }

    /// Of a process that was lost, some beginning of its output is stored, which may end within a line.
    fn output(&self, database: &Connection, lost: &HashMap<&str, String>, broken: Broken) {
        let sql =
            "SELECT hex(run), text FROM activity WHERE kind IN ('output', 'text') ORDER BY id";
        let mut stored = grouped(database, sql);
        for Ledger { run, printed, .. } in &self.ledgers {
            let (lines, is_lost) = (
                stored.remove(run).unwrap_or_default(),
                lost.contains_key(run.as_str()),
            );
            let wrong = (1..)
                .zip(&lines)
                .find(|(number, line)| **line != format!("line {number}"));
            match wrong {
                Some((number, line))
                    if is_lost && number == lines.len() && !line.ends_with(char::is_numeric) => {}
                Some((number, line)) => broken(format!(
                    "line {number} of the run {run} is stored as `{line}`"
                )),
                None if is_lost || Some(lines.len()) == *printed => {}
                None => broken(format!(
                    "the run {run} printed {printed:?} lines, and {} are stored",
                    lines.len()
                )),
            }
        }
        stored
            .keys()
            .for_each(|run| broken(format!("the run {run} has output, and never had a process")));
    }

    /// A message comes again only after a process that had it was lost.
    fn inputs(&self, database: &Connection, lost: &HashMap<&str, String>, broken: Broken) {
        let mut receivers = HashMap::<_, Vec<&Ledger>>::new();
        for ledger in &self.ledgers {
            for received in [&ledger.inputs, &ledger.messages] {
                if HashSet::<_>::from_iter(received).len() < received.len() {
                    broken(format!("the run {} was given {received:?}", ledger.run));
                }
            }
            ledger
                .messages
                .iter()
                .for_each(|body| receivers.entry(body).or_default().push(ledger));
        }
        let given_up = "SELECT m.body FROM messages m WHERE m.conversation IN (
            SELECT conversation FROM attention WHERE kind = 'blocked_task'
            UNION SELECT conversation FROM messages WHERE kind = 'notice' AND body LIKE '% could not answer.%')";
        let given_up = HashSet::<_>::from_iter(column(database, given_up));
        for (body, _) in &self.clients.messages {
            let mut runs = receivers.remove(body).unwrap_or_default();
            runs.sort_by_key(|ledger| ledger.starts[0].1);
            let names = Vec::from_iter(runs.iter().map(|ledger| &ledger.run));
            match names.split_last() {
                None if given_up.contains(body) => {}
                Some((_, earlier)) if earlier.iter().all(|run| lost.contains_key(run.as_str())) => {
                }
                _ => broken(format!("{body} was given to the runs {names:?}")),
            }
        }
    }

    fn survival(&self, lost: &HashMap<&str, String>, broken: Broken) {
        for (run, how) in lost.iter().filter(|(run, _)| !self.bereft.contains(**run)) {
            broken(format!(
                "the run {run} was lost though its supervisor lived: {how}"
            ));
        }
        for ledger in self
            .ledgers
            .iter()
            .filter(|ledger| ledger.starts.len() > 1 || ledger.beside.is_some())
        {
            broken(format!(
                "the run {} started {} times, beside {:?}",
                ledger.run,
                ledger.starts.len(),
                ledger.beside
            ));
        }
    }
}
