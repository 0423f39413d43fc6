//! Terminals: their size, their keys, and resuming one.

use super::*;

#[tokio::test]
async fn a_terminal_resizes_takes_ctrl_c_and_is_resumed_with_its_output() {
    let (belay, _worker) = start_with_completed_task().await;
    let fields = json!({ "terminal": { "columns": 100, "rows": 30 }, "resumable": true });
    let tunnel = open_tunnel(&belay, fields).await.ok();
    let mut socket = Socket::connect(&belay, &tunnel).await;
    socket.type_keys("kept=42; /bin/stty size\n").await;
    socket.read_until("30 100").await;
    socket
        .control(json!({ "type": "resize", "columns": 120, "rows": 40 }))
        .await;
    socket
        .type_keys("/bin/stty size; bash -c 'echo sl$((1+1))p; exec sleep 6000'\n")
        .await;
    assert_contains(&socket.read_until("sl2p").await, "40 120");
    socket.type_keys("\x03").await;
    socket.type_keys("echo status $?\n").await;
    socket.read_until("status 130").await;
    drop(socket);

    let mut resumed = Socket::connect(&belay, &tunnel).await;
    assert_contains(&resumed.read_until("status 130").await, "30 100");
    resumed.type_keys("echo kept $kept; seq 100000\n").await;
    assert_contains(&resumed.read_until("\n100000\r").await, "kept 42");

    let mut other_window = Socket::connect(&belay, &tunnel).await;
    assert_contains(&text(&resumed.notice().await["detail"]), "another window");
    assert_eq!(other_window.read_until("\n100000\r").await.len(), 128 * KIB);
    other_window.type_keys("echo pid $$ $((1+1))nd\n").await;
    let output = other_window.read_until(" 2nd").await;
    let pid = output
        .rsplit("pid ")
        .next()
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let pid = pid.parse().unwrap();
    other_window.control(json!({ "type": "close" })).await;
    eventually("the closed terminal's shell to end", || !is_alive(pid)).await;
}

#[tokio::test]
async fn the_shell_command_follows_the_local_terminal_and_restores_it() {
    let (belay, _worker) = start_with_completed_task().await;
    // A first tunnel's terminal is the local terminal of the command under test.
    let script = format!(
        "before=$(/bin/stty -g); BELAY_URL={} BELAY_TOKEN={} belay task shell T1
         echo exit $?; [ $before = $(/bin/stty -g) ] && echo restored",
        belay.url, belay.token
    );
    let terminal = json!({ "columns": 90, "rows": 20 });
    let fields = json!({ "terminal": terminal, "command": ["bash", "-c", script] });
    let mut local = Socket::connect(&belay, &open_tunnel(&belay, fields).await.ok()).await;
    local.type_keys("/bin/stty size\n").await;
    local.read_until("20 90").await;
    local
        .control(json!({ "type": "resize", "columns": 70, "rows": 10 }))
        .await;
    local
        .type_keys("until [ \"$(/bin/stty size)\" = '10 70' ]; do sleep 0.05; done; exit 5\n")
        .await;
    assert_contains(&local.read_until("restored").await, "exit 5\r\nrestored");
}
