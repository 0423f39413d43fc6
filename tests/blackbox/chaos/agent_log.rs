//! What each agent process wrote down for itself. See `agent.sh`.

use std::path::Path;

#[derive(Debug, Default)]
pub struct Ledger {
    /// The run's id, as SQLite's `hex` spells it.
    pub run: String,
    /// Each start of a process for this run: its supervisor's id, and the microseconds since the Unix epoch.
    pub starts: Vec<(i32, i64)>,
    /// An earlier run of the same agent that was still alive.
    pub beside: Option<String>,
    pub inputs: Vec<String>,
    pub messages: Vec<String>,
    /// Its own message was acknowledged.
    pub posted: bool,
    /// How many lines it had printed, if it reached its end.
    pub printed: Option<usize>,
}

pub fn hex(id: &str) -> String {
    id.replace('-', "").to_uppercase()
}

pub fn read_all(folder: &Path) -> Vec<Ledger> {
    let ledgers = std::fs::read_dir(folder)
        .unwrap()
        .map(|file| read(&file.unwrap().path()));
    // A process can be killed between making the file and writing to it.
    ledgers.filter(|ledger| !ledger.starts.is_empty()).collect()
}

fn read(file: &Path) -> Ledger {
    let mut ledger = Ledger {
        run: hex(file.file_name().unwrap().to_str().unwrap()),
        ..Ledger::default()
    };
    for line in std::fs::read_to_string(file).unwrap().lines() {
        match Vec::from_iter(line.split(' '))[..] {
            ["began", supervisor, at] => ledger
                .starts
                .push((supervisor.parse().unwrap(), at.parse().unwrap())),
            ["beside", run] => ledger.beside = Some(run.to_owned()),
            ["input", key] => ledger.inputs.push(key.to_owned()),
            ["message", body] => ledger.messages.push(body.to_owned()),
            ["posted"] => ledger.posted = true,
            ["printed", count] => ledger.printed = Some(count.parse().unwrap()),
            _ => panic!("{} holds `{line}`", file.display()),
        }
    }
    ledger
}
