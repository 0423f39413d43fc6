//! Interrupted uploads and downloads, and large files.

use std::os::unix::fs::FileExt;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

async fn create_transfer(api: &Api, name: &str, bytes: &[u8]) -> String {
    let transfer = api
        .post(
            "/transfers",
            json!({ "name": name, "size": bytes.len(), "sha256": sha256(bytes) }),
        )
        .await;
    format!("/transfers/{}", text(&transfer["id"]))
}

async fn put_chunk(api: &Api, transfer: &str, offset: usize, bytes: &[u8]) -> Reply {
    Reply::send(
        api.request("PUT", &format!("{transfer}/content?offset={offset}"))
            .body(bytes.to_vec()),
    )
    .await
}

/// Announces all the bytes, sends the first `sent`, and leaves the connection open.
async fn send_partial_body(belay: &Belay, transfer: &str, bytes: &[u8], sent: usize) -> TcpStream {
    let mut socket = TcpStream::connect(belay.port.address()).await.unwrap();
    let token = &belay.token;
    let length = bytes.len();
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

async fn wait_for_progress(api: &Api, transfer: &str) -> usize {
    api.wait_until(transfer, |entry| entry["received"] != 0)
        .await["received"]
        .as_u64()
        .unwrap() as usize
}

#[tokio::test]
async fn a_transfer_resumes_from_its_stored_offset_after_a_server_kill() {
    let belay = Belay::start().await;
    let bytes = test_bytes(24 * MIB);
    let transfer = create_transfer(&belay, "big", &bytes).await;
    let _socket = send_partial_body(&belay, &transfer, &bytes, 20 * MIB).await;
    let stored = wait_for_progress(&belay, &transfer).await;

    belay.restart().await;
    assert_eq!(belay.get(&transfer).await["received"], stored);
    let done = put_chunk(&belay, &transfer, stored, &bytes[stored..])
        .await
        .ok();
    assert!(belay.content(&done["file"]).await == bytes);
    assert_eq!(
        put_chunk(&belay, &transfer, stored, &bytes[stored..])
            .await
            .ok()["file"],
        done["file"]
    );
}

#[tokio::test]
async fn a_closed_connection_keeps_its_bytes_and_a_stalled_one_blocks_no_retry() {
    let belay = Belay::start().await;
    let bytes = test_bytes(18 * MIB);
    let broken = create_transfer(&belay, "broken", &bytes).await;
    send_partial_body(&belay, &broken, &bytes, MIB)
        .await
        .shutdown()
        .await
        .unwrap();
    assert!(wait_for_progress(&belay, &broken).await <= MIB);

    let dead = create_transfer(&belay, "dead", &bytes).await;
    let _socket = send_partial_body(&belay, &dead, &bytes, 17 * MIB).await;
    let stored = wait_for_progress(&belay, &dead).await;
    assert!(
        belay
            .content(
                &put_chunk(&belay, &dead, stored, &bytes[stored..])
                    .await
                    .ok()["file"]
            )
            .await
            == bytes
    );
}

#[tokio::test]
async fn a_transfer_accepts_repeats_and_refuses_gaps_excess_bytes_and_other_callers() {
    let belay = Belay::start().await;
    let transfer = create_transfer(&belay, "letters", b"abcdefghij").await;
    assert_eq!(
        put_chunk(&belay, &transfer, 0, b"abcd").await.ok()["received"],
        4
    );
    assert!(
        put_chunk(&belay, &transfer, 6, b"gh")
            .await
            .expect_error("conflict")
            .contains("Only 4 bytes")
    );
    put_chunk(&belay, &transfer, 4, b"efghijk")
        .await
        .expect_error("invalid_input");
    put_chunk(&belay.add_member("alice").await, &transfer, 4, b"efghij")
        .await
        .expect_error("not_found");
    assert_eq!(
        put_chunk(&belay, &transfer, 2, b"cdef").await.ok()["received"],
        6
    );

    // The command finds the unfinished transfer, and completes it.
    std::fs::write(belay.scratch.path("letters"), "abcdefghij").unwrap();
    let file = belay
        .cli(&["file", "upload", "letters", "--json"])
        .await
        .json();
    assert_eq!(belay.get(&transfer).await["file"], file);
    assert_eq!(belay.content(&file).await, b"abcdefghij");

    let abandoned = create_transfer(&belay, "other", b"abcdefghij").await;
    put_chunk(&belay, &abandoned, 0, b"abcd").await.ok();
    belay.delete(&abandoned).await;
    put_chunk(&belay, &abandoned, 4, b"efghij")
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
async fn a_download_resumes_after_a_server_kill() {
    let belay = Belay::start().await;
    let bytes = test_bytes(48 * MIB);
    let id = text(&belay.upload("big", None, bytes.clone()).await.ok()["id"]);
    let mut command = tokio::process::Command::from(belay.command(&["file", "download", &id, "-"]));
    let mut child = command
        .stdout(std::process::Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut stdout = child.stdout.take().unwrap();
    let mut got = vec![0; 1];
    // Leaving the pipe unread stalls the download midway.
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
async fn the_largest_file_uploads_and_downloads_in_bounded_memory_across_a_server_kill() {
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
    let assert_bounded_memory = || {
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
        partials().any(|entry| entry.metadata().is_ok_and(|entry| entry.len() > SIZE / 4))
    })
    .await;
    assert_bounded_memory();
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
    assert_bounded_memory();
}
