//! A server at its connection limit, with nearly every connection stalled in its headers.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use nix::sys::resource::{Resource, setrlimit};

use crate::client::Client;
use crate::report::{millis, percentile, print_result};
use crate::support::*;

const MAX_CONNECTIONS: usize = 16_384;
const REQUIRED_OPEN_FILES: u64 = 17_000;

/// The limit applies only if a process may open over 32,768 files, which few containers allow. This
/// preloaded library tells the server that it may. The server needs only one file for each of these
/// connections.
const FAKE_FILE_LIMIT_SOURCE: &str = "
    #define _GNU_SOURCE
    #include <sys/resource.h>
    int getrlimit64(__rlimit_resource_t resource, struct rlimit64 *limit) {
        int failed = prlimit64(0, resource, 0, limit);
        if (resource == RLIMIT_NOFILE) limit->rlim_cur = limit->rlim_max = 65536;
        return failed;
    }
    int getrlimit(__rlimit_resource_t resource, struct rlimit *limit) { return getrlimit64(resource, (void *)limit); }
";

pub async fn connections() {
    if let Err(error) = setrlimit(
        Resource::RLIMIT_NOFILE,
        REQUIRED_OPEN_FILES,
        REQUIRED_OPEN_FILES,
    ) {
        return println!("  skipped, since it needs {REQUIRED_OPEN_FILES} open files: {error}");
    }
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("more-files").display().to_string();
    std::fs::write(format!("{library}.c"), FAKE_FILE_LIMIT_SOURCE).unwrap();
    run_system_command(&format!("cc -shared -fPIC -o {library} {library}.c"));
    let belay = Belay::start_with(|server, _| {
        server
            .env("LD_PRELOAD", &library)
            .env("TOKIO_WORKER_THREADS", "2");
    })
    .await;
    // A restart closes the harness's own connection.
    belay.server.spawn();
    eventually("the server to listen", || {
        TcpStream::connect(belay.port.address()).is_ok()
    })
    .await;
    run_system_command(&format!(
        "prlimit --pid {} --data={}",
        belay.server.pid(),
        512 * MIB
    ));

    // A reply proves that all earlier connections were accepted.
    let stalled = Vec::from_iter(
        (0..MAX_CONNECTIONS)
            .rev()
            .map(|remaining| connect(&belay, remaining % 100 == 0)),
    );
    let closed = || stalled.iter().filter(|stream| is_closed(stream)).count();
    assert_eq!(closed(), 0, "{MAX_CONNECTIONS} connections do not fit");
    let _extra_connection = connect(&belay, true);
    eventually("one connection to be evicted", || closed() == 1).await;

    let mut times = Vec::new();
    for _ in 0..200 {
        let client = Client::from_api(&belay);
        let sent = Instant::now();
        client.post("/tasks", json!({ "title": "Meanwhile" })).await;
        times.push(millis(sent.elapsed()));
    }
    print_result(
        &format!("a write by a new client, beside {MAX_CONNECTIONS} connections, p99"),
        percentile(&times, 99),
        "ms",
    );
    print_result(
        "the server's peak RSS",
        memory_kib(belay.server.pid(), "VmHWM") as f64 / 1024.0,
        "MiB",
    );
}

fn connect(belay: &Belay, completes_request: bool) -> TcpStream {
    let mut stream = TcpStream::connect(belay.port.address()).unwrap();
    stream
        .write_all(b"GET /healthz HTTP/1.1\r\nHost: belay\r\n")
        .unwrap();
    if completes_request {
        stream.write_all(b"\r\n").unwrap();
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
    }
    stream.set_nonblocking(true).unwrap();
    stream
}

fn is_closed(stream: &TcpStream) -> bool {
    stream.peek(&mut [0]).map_or_else(
        |error| error.kind() != ErrorKind::WouldBlock,
        |bytes| bytes == 0,
    )
}
