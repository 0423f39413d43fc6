//! Tunnels to a sandboxed task, and forwarded ports.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

/// A command that answers each connection with `name` and all that it has read, once the other side
/// has stopped sending.
fn echo_server(name: &str, host: &str, port: u16) -> String {
    format!(
        r#"node -e 'require("net").createServer({{ allowHalfOpen: true }}, (socket) => {{
            let text = "";
            socket.on("data", (data) => text += data).on("end", () => socket.end("{name} " + text));
        }}).listen({port}, "{host}", () => console.log("listening"))'"#
    )
}

struct Forward {
    command: Running,
    address: String,
}

impl Forward {
    async fn start(belay: &Belay, ports: &str) -> Self {
        let mut command = Running::start(belay.command(&["task", "forward", "T1", ports]));
        let line = command.wait_for_line("Forwarding").await;
        let address = line.split(' ').nth(1).unwrap().to_owned();
        Self { command, address }
    }

    /// Returns the reply, which is empty if the connection is closed.
    async fn ask(&self, question: &str) -> String {
        let mut connection = TcpStream::connect(&self.address).await.unwrap();
        connection.write_all(question.as_bytes()).await.unwrap();
        connection.shutdown().await.unwrap();
        let mut reply = String::new();
        let _ = with_timeout("a reply", connection.read_to_string(&mut reply)).await;
        reply
    }
}

#[tokio::test]
async fn a_sandboxed_tasks_tunnels_stay_inside_and_reach_the_ports_of_its_run_and_shell() {
    let belay = Belay::start().await;
    std::fs::write(belay.scratch.path("home/private.txt"), "canary").unwrap();
    let script = format!(
        "echo made > result.txt; {} & gate serving \"${{HTTP_PROXY##*:}}\"",
        echo_server("run", "127.0.0.1", 5173)
    );
    let builder = belay
        .worker("box")
        .sandbox(json!({}))
        .set("max_permission", "auto");
    let worker = builder.script("job", &script).start().await;
    let agent = json!({ "name": "coder", "worker": "box", "runtime": "job", "permission": "auto" });
    belay.post("/agents", agent).await;
    belay.create_task("Serve", "coder").await;
    let proxy_port = belay.gate("serving").reached().await;
    belay.wait_for_output("T1", "listening").await;

    let probe = format!(
        "cat result.txt ~/private.txt {}; (echo > /dev/tcp/127.0.0.1/{}) && echo connected; ps -e",
        worker.data_dir.join("worker.credential").display(),
        belay.port.number,
    );
    let seen = run(exec(&belay, &probe)).await.ok();
    assert_contains(&seen, "made");
    for outside in ["canary", "belay_worker_", "connected", "node"] {
        assert_not_contains(&seen, outside);
    }

    let to_run = Forward::start(&belay, "0:5173").await;
    let large = "x".repeat(3 * MIB);
    let (small_reply, large_reply) = tokio::join!(to_run.ask("hello"), to_run.ask(&large));
    assert_eq!(small_reply, "run hello");
    assert_eq!(large_reply.len(), "run ".len() + large.len());
    // Neither the machine's ports nor the sandbox's proxy can be reached.
    for port in [belay.port.number.to_string(), proxy_port] {
        let mut forward = Forward::start(&belay, &format!("0:{port}")).await;
        assert_eq!(forward.ask("GET /healthz HTTP/1.0\r\n\r\n").await, "");
        forward.command.wait_for_line("Nothing listens").await;
    }

    // A shell outlives the run.
    let mut shell = Running::start(belay.command(&["task", "shell", "--tty", "T1"]));
    let server = echo_server("shell", "localhost", 3000).replace("listening", "serv\" + \"ing");
    shell
        .write(&format!("/usr/bin/tty; {}\n", server.replace('\n', " ")))
        .await;
    shell.wait_for_line("/dev/pts/0").await;
    shell.wait_for_line("serving").await;
    belay.gate("serving").open();
    belay.wait_for_task_state("T1", "completed").await;
    assert_eq!(
        Forward::start(&belay, "0:3000").await.ask("hi").await,
        "shell hi"
    );

    let audit = belay.list("/audit?type=pm.task.tunnel_opened").await;
    let to_5173 = audit.iter().filter(|event| event["target"] == "port 5173");
    assert_eq!(to_5173.count(), 1);

    drop(shell);
    let scratch = worker.data_dir.join("tunnels");
    eventually("the shell's sandbox to end", || {
        scratch.read_dir().unwrap().count() == 0
    })
    .await;
}

#[tokio::test]
async fn an_unconfined_tasks_port_is_forwarded_from_another_local_port() {
    let (belay, _worker) = start_with_completed_task().await;
    let port = Port::reserve();
    let forward = Forward::start(&belay, &port.number.to_string()).await;
    assert_ne!(forward.address, port.address());

    let mut server = Running::start(exec(&belay, &echo_server("app", "127.0.0.1", port.number)));
    server.wait_for_line("listening").await;
    assert_eq!(forward.ask("hello").await, "app hello");
    // A browser sends the console's cookie to every port of its host.
    let request = |token: &str| {
        format!(
            "GET / HTTP/1.1\r\nCookie: a=1; belay_0=belay_session_{token}; b=2\r\n\r\nbelay_session_body"
        )
    };
    assert_eq!(
        forward.ask(&request("secret")).await,
        format!("app {}", request("xxxxxx"))
    );
    belay
        .cli(&["task", "forward", "T1", "http"])
        .await
        .expect_exit_code(2);
}
