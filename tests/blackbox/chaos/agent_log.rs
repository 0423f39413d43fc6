//! The log that each agent process keeps for itself. See `agent.sh`.

use std::path::Path;

#[derive(Debug, Default)]
pub struct AgentLog {
    /// The run's id, as SQLite's `hex` spells it.
    pub run: String,
    /// Each start of a process for this run: its supervisor's id, and the microseconds since the
    /// Unix epoch.
    pub starts: Vec<(i32, i64)>,
    /// An earlier run of the same agent that was still alive.
    pub overlapped_run: Option<String>,
    pub inputs: Vec<String>,
    pub messages: Vec<String>,
    /// Whether the message that the agent posted was acknowledged.
    pub posted: bool,
    /// The number of lines printed, if the process reached its end.
    pub printed: Option<usize>,
}

pub fn hex(id: &str) -> String {
    id.replace('-', "").to_uppercase()
}

pub fn read_all(folder: &Path) -> Vec<AgentLog> {
    let agent_logs = std::fs::read_dir(folder)
        .unwrap()
        .map(|file| read(&file.unwrap().path()));
    // A process can be killed between making the file and writing to it.
    agent_logs
        .filter(|agent_log| !agent_log.starts.is_empty())
        .collect()
}

fn read(file: &Path) -> AgentLog {
    let mut agent_log = AgentLog {
        run: hex(file.file_name().unwrap().to_str().unwrap()),
        ..AgentLog::default()
    };
    for line in std::fs::read_to_string(file).unwrap().lines() {
        match Vec::from_iter(line.split(' '))[..] {
            ["began", supervisor, at] => agent_log
                .starts
                .push((supervisor.parse().unwrap(), at.parse().unwrap())),
            ["beside", run] => agent_log.overlapped_run = Some(run.to_owned()),
            ["input", key] => agent_log.inputs.push(key.to_owned()),
            ["message", body] => agent_log.messages.push(body.to_owned()),
            ["posted"] => agent_log.posted = true,
            ["printed", count] => agent_log.printed = Some(count.parse().unwrap()),
            _ => panic!("{} has the unknown line `{line}`", file.display()),
        }
    }
    agent_log
}
