//! Uploads and downloads that are cut, and large ones.

use std::os::unix::fs::FileExt;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

async fn begin(api: &Api, name: &str, bytes: &[u8]) -> String {
    let transfer = api
        .post(
            "/transfers",
            json!({ "name": name, "size": bytes.len(), "sha256": sha256(bytes) }),
        )
        .await;
    format!("/transfers/{}", text(&transfer["id"]))
}

async fn put(api: &Api, transfer: &str, offset: usize, bytes: &[u8]) -> Reply {
    Reply::to(
        api.request("PUT", &format!("{transfer}/content?offset={offset}"))
            .body(bytes.to_vec()),
    )
    .await
}

/// Announces all the bytes, sends the first `sent`, and leaves the connection open.
async fn stall(belay: &Belay, transfer: &str, bytes: &[u8], sent: usize) -> TcpStream {
    let mut socket = TcpStream::connect(belay.port.address()).await.unwrap();
    let (token, length) = (&belay.token, bytes.len());
    let head = format!(
        "PUT /api/v1{transfer}/content?offset=0 HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\
         Content-Length: {length}\r\n\r\n"
    );
    socket
        .write_all(&[head.as_bytes(), &bytes[..sent]].concat())
        .await
        .unwrap();
    socket
}

async fn progress(api: &Api, transfer: &str) -> usize {
    api.wait_until(transfer, |it| it["received"] != 0).await["received"]
        .as_u64()
        .unwrap() as usize
}

#[tokio::test]
async fn a_transfer_cut_by_a_server_kill_goes_on_from_what_was_safe() {
    let belay = Belay::start().await;
    let bytes = pattern(24 * MIB);
    let transfer = begin(&belay, "big", &bytes).await;
    let _socket = stall(&belay, &transfer, &bytes, 20 * MIB).await;
    let safe = progress(&belay, &transfer).await;

    belay.restart().await;
    assert_eq!(belay.get(&transfer).await["received"], safe);
    let done = put(&belay, &transfer, safe, &bytes[safe..]).await.ok();
    assert!(belay.content(&done["file"]).await == bytes);
    assert_eq!(
        put(&belay, &transfer, safe, &bytes[safe..]).await.ok()["file"],
        done["file"]
    );
}

#[tokio::test]
async fn a_broken_connection_keeps_what_it_brought_and_a_dead_one_holds_nobody_up() {
    let belay = Belay::start().await;
    let bytes = pattern(18 * MIB);
    let broken = begin(&belay, "broken", &bytes).await;
    stall(&belay, &broken, &bytes, MIB)
        .await
        .shutdown()
        .await
        .unwrap();
    assert!(progress(&belay, &broken).await <= MIB);

    let dead = begin(&belay, "dead", &bytes).await;
    let _socket = stall(&belay, &dead, &bytes, 17 * MIB).await;
    let safe = progress(&belay, &dead).await;
    assert!(
        belay
            .content(&put(&belay, &dead, safe, &bytes[safe..]).await.ok()["file"])
            .await
            == bytes
    );
}

#[tokio::test]
async fn a_transfer_takes_repeats_and_refuses_gaps_excess_and_strangers() {
    let belay = Belay::start().await;
    let transfer = begin(&belay, "letters", b"abcdefghij").await;
    assert_eq!(put(&belay, &transfer, 0, b"abcd").await.ok()["received"], 4);
    assert!(
        put(&belay, &transfer, 6, b"gh")
            .await
            .expect_error("conflict")
            .contains("Only 4 bytes")
    );
    put(&belay, &transfer, 4, b"efghijk")
        .await
        .expect_error("invalid_input");
    put(&belay.add_member("alice").await, &transfer, 4, b"efghij")
        .await
        .expect_error("not_found");
    assert_eq!(put(&belay, &transfer, 2, b"cdef").await.ok()["received"], 6);

    // The command finds the transfer that was begun, and finishes it.
    std::fs::write(belay.scratch.path("letters"), "abcdefghij").unwrap();
    let file = belay
        .cli(&["file", "upload", "letters", "--json"])
        .await
        .json();
    assert_eq!(belay.get(&transfer).await["file"], file);
    assert_eq!(belay.content(&file).await, b"abcdefghij");

    let given_up = begin(&belay, "other", b"abcdefghij").await;
    put(&belay, &given_up, 0, b"abcd").await.ok();
    belay.delete(&given_up).await;
    put(&belay, &given_up, 4, b"efghij")
        .await
        .expect_error("not_found");
    assert_eq!(
        std::fs::read_dir(belay.data_dir.join("blobs/transfers"))
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn a_download_goes_on_after_a_server_kill() {
    let belay = Belay::start().await;
    let bytes = pattern(48 * MIB);
    let id = text(&belay.upload("big", None, bytes.clone()).await.ok()["id"]);
    let mut command = tokio::process::Command::from(belay.command(&["file", "download", &id, "-"]));
    let mut child = command
        .stdout(std::process::Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let (mut stdout, mut got) = (child.stdout.take().unwrap(), vec![0; 1]);
    // The pipe that is not read holds the download in the middle.
    with_timeout("the first byte", stdout.read_exact(&mut got))
        .await
        .unwrap();
    belay.restart().await;
    with_timeout("the rest", stdout.read_to_end(&mut got))
        .await
        .unwrap();
    assert!(child.wait().await.unwrap().success() && got == bytes);
}

/// The command runs under a cap on its memory, and the server's peak is read afterwards.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_largest_file_goes_up_and_down_in_flat_memory_through_a_server_kill() {
    const SIZE: u64 = 2 << 30;
    const MAX_KIB: u64 = 200 * 1024;
    let belay = Belay::start_capped().await;
    let source = std::fs::File::create(belay.scratch.path("largest")).unwrap();
    for offset in (0..SIZE - 8).step_by(5_000_011).chain([SIZE - 8]) {
        source.write_all_at(&offset.to_be_bytes(), offset).unwrap();
    }
    let capped = |line: &str| {
        let mut bash = belay.scratch.program("bash");
        bash.args([
            "-c",
            &format!("set -o pipefail; ulimit -d {MAX_KIB}; {line}"),
        ]);
        bash.env("BELAY_URL", &belay.url)
            .env("BELAY_TOKEN", &belay.token);
        Running::start(bash)
    };
    let assert_flat = || {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", belay.server.pid())).unwrap();
        let peak: u64 = status
            .split("VmHWM:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap();
        println!("the server's peak is {peak} KiB");
        assert!(peak < MAX_KIB);
    };

    let upload = capped("belay file upload largest --json");
    let partials = || {
        std::fs::read_dir(belay.data_dir.join("blobs/transfers"))
            .unwrap()
            .flatten()
    };
    eventually("a part to arrive", || {
        partials().any(|it| it.metadata().is_ok_and(|it| it.len() > SIZE / 4))
    })
    .await;
    assert_flat();
    belay.restart().await;
    let file = upload.finish().await.json();
    assert_eq!(file["size"], SIZE);
    capped(&format!(
        "belay file download {} - | cmp - largest",
        text(&file["id"])
    ))
    .finish()
    .await
    .ok();
    assert_flat();
}
