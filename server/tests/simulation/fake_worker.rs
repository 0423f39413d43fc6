//! A worker that speaks the real frames, and runs nothing.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::ids::WorkerId;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::ended::How;
use belay_protocol::worker::run_event::What;
use belay_protocol::worker::up::Frame;
use belay_protocol::worker::{self as wire, PROTOCOL};

use crate::app::App;
use crate::services::runs::watchdog;
use crate::store::WritePriority;
use crate::worker_link::Link;

#[derive(Clone)]
pub struct Process {
    pub id: String,
    pub lane: String,
    /// A job has none.
    pub token: Option<String>,
    pub task: Option<String>,
    pub inputs: Vec<String>,
    /// It has been told to exit.
    pub ending: bool,
}

pub struct Machine {
    app: Arc<App>,
    id: WorkerId,
    pub name: &'static str,
    slots: u32,
    link: Option<Link>,
    read_through: i64,
    written: u64,
    pub processes: Vec<Process>,
}

impl Machine {
    pub async fn join(app: &Arc<App>, name: &'static str, slots: u32, token: &str) -> Self {
        let request = wire::JoinRequest { join_token: token.to_owned(), name: name.to_owned(), protocol: PROTOCOL };
        let id = app.join(request).await.unwrap().worker.parse().unwrap();
        let mut machine =
            Self { app: app.clone(), id, name, slots, link: None, read_through: 0, written: 0, processes: vec![] };
        machine.connect().await;
        machine
    }

    pub fn is_connected(&self) -> bool {
        self.link.is_some()
    }

    pub async fn connect(&mut self) {
        let runtime = wire::Runtime { name: "cli".to_owned(), kind: "claude".to_owned(), ..Default::default() };
        let offer = wire::Offer {
            slots: self.slots,
            labels: vec!["any".to_owned()],
            runtimes: vec![runtime],
            ..Default::default()
        };
        let lane =
            |it: &Process| wire::ObservedLane { lane: it.lane.clone(), runs: vec![it.id.clone()], journals: vec![] };
        let (version, lanes) = ("0".to_owned(), self.processes.iter().map(lane).collect());
        let hello = wire::Hello { protocol: PROTOCOL, version, offer: Some(offer), lanes, ..Default::default() };
        let (link, welcome) = self.app.hello(self.id, hello).await.unwrap();
        for process in &mut self.processes {
            process.ending |= welcome.runs.iter().any(|run| run.run == process.id && !run.wanted);
        }
        (self.link, self.read_through) = (Some(link), 0);
    }

    pub async fn disconnect(&mut self) {
        if let Some(link) = self.link.take() {
            link.close().await.unwrap();
        }
    }

    /// Takes the commands that wait, and gives their receipts. With a `failure`, starts and launches fail.
    pub async fn obey(&mut self, failure: Option<&str>) {
        let Some(link) = self.link.clone() else { return };
        for (position, wire::Command { id, lane, action }) in link.commands_after(self.read_through).await.unwrap() {
            self.read_through = position;
            let fails = matches!(action, Some(Action::StartAgent(_) | Action::Launch(_) | Action::StartJob(_)));
            let failure = failure.filter(|_| fails).map(str::to_owned);
            let job = Process {
                id: lane.clone(),
                lane: lane.clone(),
                token: None,
                task: None,
                inputs: vec![],
                ending: false,
            };
            match action.filter(|_| failure.is_none()) {
                Some(Action::Launch(launch)) => {
                    let (token, inputs) = (launch.credentials.map(|it| it.token), vec![launch.prompt.unwrap().id]);
                    self.processes.push(Process { id: launch.run, token, task: launch.task, inputs, ..job });
                }
                Some(Action::StartJob(_)) => self.processes.push(job),
                Some(Action::Deliver(deliver)) => {
                    self.each(&deliver.run, |it| it.inputs.extend(deliver.input.clone().map(|it| it.id)))
                }
                Some(Action::FinishRun(wire::FinishRun { run }) | Action::StopRun(wire::StopRun { run })) => {
                    self.each(&run, |it| it.ending = true);
                }
                Some(Action::StopAgent(_) | Action::StopJob(_)) => {
                    while let Some(index) = self.processes.iter().position(|it| it.lane == lane) {
                        self.exit(index, How::Closed(wire::Closed {})).await;
                    }
                }
                _ => {}
            }
            link.apply(&mut [Frame::Receipt(wire::Receipt { command: id, failure })].into()).await.unwrap();
        }
    }

    fn each(&mut self, id: &str, change: impl FnMut(&mut Process)) {
        self.processes.iter_mut().filter(|it| it.id == id).for_each(change);
    }

    pub async fn report(&mut self, index: usize, what: What) {
        let Process { id, lane, .. } = self.processes[index].clone();
        self.written += 1;
        let events = vec![wire::RunEvent { run: id, position: self.written, at: 0, what: Some(what) }];
        let report = wire::Report { journal: lane.clone(), lane, through: self.written, events };
        self.link.as_ref().unwrap().apply(&mut [Frame::Report(report)].into()).await.unwrap();
    }

    pub async fn exit(&mut self, index: usize, how: How) {
        self.report(index, What::Ended(wire::Ended { how: Some(how) })).await;
        self.processes.remove(index);
    }

    /// Stands for the heartbeats that it would have sent in that time.
    pub async fn stay_awake(&self, time: Duration) {
        let (id, seconds) = (self.id, time.as_secs().try_into().unwrap());
        if self.is_connected() {
            self.app
                .store
                .write(WritePriority::Bulk, move |tx| watchdog::count(tx, &tx.get(id)?, seconds))
                .await
                .unwrap();
        }
    }
}
