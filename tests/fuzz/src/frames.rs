//! Fuzzes the frames on a supervisor's socket. The first input byte sets the size of each read, and
//! the rest is the stream.

use std::fmt::Debug;

use belay_protocol::supervisor::request::Action;
use belay_protocol::supervisor::{
    Greeting, Launch, MAX_MESSAGE_BYTES, Notice, Reply, Request, Shutdown, Stop, Write,
    decode_frame, encode_frame, notice,
};
use fastrand::Rng;
use prost::Message;

pub fn check(input: &[u8]) {
    let Some((read_size, stream)) = input.split_first() else {
        return;
    };
    let read_size = usize::from(*read_size) + 1;
    assert_read_size_does_not_matter::<Request>(stream, read_size);
    assert_read_size_does_not_matter::<Notice>(stream, read_size);

    let write = Write {
        launch: String::from_utf8_lossy(stream).into(),
        number: 1,
        data: stream.into(),
        close: true,
    };
    let sent = vec![
        Request {
            action: Some(Action::Write(write)),
        },
        Request::default(),
    ];
    let encoded: Vec<u8> = sent.iter().flat_map(encode_frame).collect();
    assert_eq!(receive(&encoded, read_size), (sent, Some(Vec::new())));
}

fn assert_read_size_does_not_matter<M: Message + Default + Debug + PartialEq>(
    stream: &[u8],
    read_size: usize,
) {
    let whole = receive::<M>(stream, stream.len() + 1);
    assert_eq!(receive(stream, read_size), whole);
    let reencoded: Vec<u8> = whole.0.iter().flat_map(encode_frame).collect();
    assert_eq!(receive(&reencoded, read_size), (whole.0, Some(Vec::new())));
}

/// Returns the decoded messages, and the leftover bytes unless the stream was rejected.
fn receive<M: Message + Default>(stream: &[u8], read_size: usize) -> (Vec<M>, Option<Vec<u8>>) {
    let mut received = Vec::new();
    let mut messages = Vec::new();
    for chunk in stream.chunks(read_size) {
        received.extend(chunk);
        loop {
            let length = received
                .first_chunk()
                .map(|length| u32::from_le_bytes(*length) as usize);
            let rest = length
                .and_then(|length| received.get(4 + length..))
                .map(<[u8]>::to_vec);
            let too_long = length.is_some_and(|length| length > MAX_MESSAGE_BYTES);
            match decode_frame(&mut received) {
                Ok(Some(message)) => {
                    assert_eq!(
                        Some(&received),
                        rest.as_ref(),
                        "a frame consumes exactly its length"
                    );
                    messages.push(message);
                }
                Ok(None) => {
                    assert!(
                        rest.is_none() && !too_long,
                        "only an incomplete frame is waited for"
                    );
                    break;
                }
                Err(_) => {
                    assert!(
                        rest.is_some() || too_long,
                        "an incomplete frame is not rejected"
                    );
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
        Action::Launch(Launch {
            id: "run".into(),
            argv: vec!["sh".into()],
            env,
            folder: "/".into(),
            note: vec![1],
        }),
        Action::Write(Write {
            launch: "run".into(),
            number: 1,
            data: b"hello\n".into(),
            close: true,
        }),
        Action::Stop(Stop {
            launch: "run".into(),
            after_ms: 500,
            note: Vec::new(),
        }),
        Action::Shutdown(Shutdown {
            only_if_idle: true,
            reason: "done".into(),
        }),
    ];
    let notices = [
        notice::Payload::Greeting(Greeting {
            protocol: 1,
            build: "0.1".into(),
            journal: "id".into(),
            end: 9,
        }),
        notice::Payload::Reply(Reply {
            refusal: Some("no".into()),
            end: 9,
        }),
        notice::Payload::JournalEnd(1 << 24),
    ];
    let requests = requests
        .map(|action| {
            encode_frame(&Request {
                action: Some(action),
            })
        })
        .concat();
    let notices = notices
        .map(|payload| {
            encode_frame(&Notice {
                payload: Some(payload),
            })
        })
        .concat();
    vec![[vec![2], requests].concat(), [vec![6], notices].concat()]
}

pub fn mutate(input: &mut Vec<u8>, rng: &mut Rng) {
    crate::mutate::bytes(input, &["\0\0\0\0", "\x02\0\0\0"], rng);
}
