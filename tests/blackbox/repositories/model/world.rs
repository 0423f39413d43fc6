//! A server, a worker with its agents, and an origin behind a link that can be cut. It injects the
//! faults.

use std::net::TcpStream;
use std::sync::Arc;

use super::plan::Fault;
use crate::support::*;

pub const AGENTS: [&str; 3] = ["ada", "bo", "cy"];

/// Changes a tracked file and adds a new one. Neither may be published.
const CHECK: &str = "echo check.1 >> shared; echo check.2 > check-output; sleep 0.1";

/// What a person does in their own clone. They retry a push that loses against a merge.
const PERSON: &str = r#"
    cd person
    export FILTER_BRANCH_SQUELCH_WARNING=1
    commit() {
        line=person.$(grep -c keep ../ledger/person)
        echo $line > $line
        if [ $1 = shared ]; then sort -o shared shared $line; rm $line; fi
        git add -A; git commit -qm "Add $line"
    }
    publish() {
        for try in $(seq 20); do
            git fetch -q; git reset -q --hard origin/trunk
            "$@"
            if git push -q --force-with-lease origin trunk; then
                echo keep $line >> ../ledger/person; return
            fi
        done
        false
    }
    replace_mistake() {
        first=$(git log --full-history --topo-order --format=%H -- $mistake | tail -1)
        git filter-branch -f --index-filter "git rm -q --cached --ignore-unmatch $mistake" $first^..HEAD
        commit own
    }
"#;

pub struct World {
    pub belay: Belay,
    worker: Worker,
    link: Arc<Proxy>,
    _git_port: Port,
    _git_daemon: tokio::process::Child,
}

impl World {
    pub async fn start() -> Self {
        let belay = Belay::start().await;
        let scratch = &belay.scratch;
        scratch.bash(&format!(
            "mkdir busy errors leaks ledger plans
             git init -q --bare -b trunk origin.git; git init -q -b trunk person
             {PERSON}
             git remote add origin ../origin.git
             echo person.0 > shared; echo keep person.0 > ../ledger/person
             git add -A; git commit -qm Start; git push -q origin trunk
             publish commit own; echo $line > ../mistake"
        ));

        let port = Port::reserve();
        let mut daemon = scratch.program("git");
        daemon
            .args([
                "daemon",
                "--listen=127.0.0.1",
                "--reuseaddr",
                "--export-all",
            ])
            .args(["--enable=receive-pack", "--log-destination=none"])
            .arg(format!("--port={}", port.number))
            .arg(format!("--base-path={}", scratch.path("").display()));
        let daemon = tokio::process::Command::from(daemon).spawn().unwrap();
        let is_listening = || TcpStream::connect(port.address()).is_ok();
        eventually("git to listen", is_listening).await;
        let link = Arc::new(Proxy::to(port.address()).await);

        let worker = belay.worker("worker");
        let worker = worker.script("agent", include_str!("agent.sh"));
        let worker = worker.start().await;
        for agent in AGENTS {
            belay.create_agent(agent, &worker.name, "agent").await;
        }
        let repo = format!("{}/origin.git", link.url.replace("http:", "git:"));
        let project = json!({ "name": "model", "repo": repo, "check": CHECK });
        belay.post("/projects", project).await;
        Self {
            belay,
            worker,
            link,
            _git_port: port,
            _git_daemon: daemon,
        }
    }

    pub async fn inject(&self, fault: Fault) {
        match fault {
            Fault::Push => self.act_as_person("publish commit shared"),
            Fault::ForcePush => self.act_as_person(
                "mistake=$(cat ../mistake); publish replace_mistake
                 echo purge $mistake >> ../ledger/person; echo $line > ../mistake",
            ),
            Fault::Outage(duration) => {
                let link = self.link.clone();
                link.cut();
                tokio::spawn(async move {
                    tokio::time::sleep(duration).await;
                    link.restore();
                });
            }
            Fault::KillWorker(delay) => {
                tokio::time::sleep(delay).await;
                self.kill_worker().await;
            }
        }
    }

    fn act_as_person(&self, script: &str) {
        self.belay.scratch.bash(&format!("{PERSON}{script}"));
    }

    /// Kills the worker, its supervisors and all that they run, and starts the worker again.
    async fn kill_worker(&self) {
        let scratch = &self.belay.scratch;
        std::fs::write(scratch.path("killing"), "").unwrap();
        eventually("the agents to finish their steps", || {
            let mut busy = std::fs::read_dir(scratch.path("busy")).unwrap().flatten();
            !busy.any(|entry| is_alive(entry.file_name().to_string_lossy().parse().unwrap()))
        })
        .await;
        eventually("the worker's processes to end", || {
            let processes = self.worker.processes();
            // They are stopped first, so that none sees another die and reports it.
            for kind in [Signal::SIGSTOP, Signal::SIGKILL] {
                for process in &processes {
                    signal(process.pid, kind);
                }
            }
            processes.is_empty()
        })
        .await;
        scratch.bash("rm -f killing busy/*");
        self.worker.restart().await;
    }
}
