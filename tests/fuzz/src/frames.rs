//! The frames on a supervisor's socket. The input is the size of a read, and then what arrives.

use std::fmt::Debug;

use belay_protocol::supervisor::request::Action;
use belay_protocol::supervisor::{
    Greeting, Launch, MESSAGE_BYTES, Notice, Reply, Request, Shutdown, Stop, Write, frame, notice, unframe,
};
use fastrand::Rng;
use prost::Message;

pub fn check(input: &[u8]) {
    let Some((piece, stream)) = input.split_first() else { return };
    let piece = usize::from(*piece) + 1;
    arrive_the_same_however_they_are_cut::<Request>(stream, piece);
    arrive_the_same_however_they_are_cut::<Notice>(stream, piece);

    let write = Write { launch: String::from_utf8_lossy(stream).into(), number: 1, data: stream.into(), close: true };
    let sent = vec![Request { action: Some(Action::Write(write)) }, Request::default()];
    assert_eq!(receive(&Vec::from_iter(sent.iter().flat_map(frame)), piece), (sent, Some(Vec::new())));
}

fn arrive_the_same_however_they_are_cut<M: Message + Default + Debug + PartialEq>(stream: &[u8], piece: usize) {
    let whole = receive::<M>(stream, stream.len() + 1);
    assert_eq!(receive(stream, piece), whole);
    let again = Vec::from_iter(whole.0.iter().flat_map(frame));
    assert_eq!(receive(&again, piece), (whole.0, Some(Vec::new())));
}

/// The messages, and the bytes that still wait, unless the stream was refused.
fn receive<M: Message + Default>(stream: &[u8], piece: usize) -> (Vec<M>, Option<Vec<u8>>) {
    let (mut received, mut messages) = (Vec::new(), Vec::new());
    for piece in stream.chunks(piece) {
        received.extend(piece);
        loop {
            let length = received.first_chunk().map(|length| u32::from_le_bytes(*length) as usize);
            let rest = length.and_then(|length| received.get(4 + length..)).map(<[u8]>::to_vec);
            let too_long = length.is_some_and(|length| length > MESSAGE_BYTES);
            match unframe(&mut received) {
                Ok(Some(message)) => {
                    assert_eq!(Some(&received), rest.as_ref(), "a frame takes its own length");
                    messages.push(message);
                }
                Ok(None) => break assert!(rest.is_none() && !too_long, "only a frame that may yet come is waited for"),
                Err(_) => {
                    assert!(rest.is_some() || too_long, "half a frame is not refused");
                    return (messages, None);
                }
            }
        }
    }
    (messages, Some(received))
}

pub fn seeds() -> Vec<Vec<u8>> {
    let env = [("HOME".to_owned(), "/home".to_owned())].into();
    let requests = [
        Action::Launch(Launch { id: "run".into(), argv: vec!["sh".into()], env, folder: "/".into(), note: vec![1] }),
        Action::Write(Write { launch: "run".into(), number: 1, data: b"hello\n".into(), close: true }),
        Action::Stop(Stop { launch: "run".into(), after_ms: 500, note: Vec::new() }),
        Action::Shutdown(Shutdown { only_if_idle: true, reason: "done".into() }),
    ];
    let notices = [
        notice::What::Greeting(Greeting { protocol: 1, build: "0.1".into(), journal: "id".into(), end: 9 }),
        notice::What::Reply(Reply { refusal: Some("no".into()), end: 9 }),
        notice::What::Grew(1 << 24),
    ];
    let requests = requests.map(|action| frame(&Request { action: Some(action) })).concat();
    let notices = notices.map(|what| frame(&Notice { what: Some(what) })).concat();
    vec![[vec![2], requests].concat(), [vec![6], notices].concat()]
}

pub fn spoil(input: &mut Vec<u8>, rng: &mut Rng) {
    crate::spoil::bytes(input, &["\0\0\0\0", "\x02\0\0\0"], rng);
}
