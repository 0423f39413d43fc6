//! Fuzzes a supervisor's journal. The input is a sequence of parts, each a header byte and a body
//! of up to 127 bytes. The header byte holds the body's length. Its top bit says whether the body
//! gets a valid record prefix, and so reaches the decoder.

use std::path::{Path, PathBuf};

use belay_protocol::supervisor::record::Payload;
use belay_protocol::supervisor::{Exited, Header, Launched, Process, Record, Spawned, exited};
use belay_supervisor::journal::{Reader, Writer};
use fastrand::Rng;
use prost::Message;

const FRAMED: u8 = 0x80;

pub fn check(mut input: &[u8]) {
    let damage = crc32fast::hash(input) as usize;
    let mut parts = Vec::new();
    while let Some((first, rest)) = input.split_first() {
        let (body, remaining) = rest.split_at(rest.len().min((first & !FRAMED).into()));
        input = remaining;
        parts.push((body, first & FRAMED != 0));
    }
    assert_any_segment_contents_are_skipped(&parts);
    if !parts.is_empty() {
        assert_damage_loses_only_the_rest_of_its_segment(
            parts.iter().map(|(body, _)| body.to_vec()).collect(),
            damage,
        );
    }
}

fn assert_any_segment_contents_are_skipped(parts: &[(&[u8], bool)]) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut bytes = Vec::new();
    for (body, framed) in parts {
        if *framed {
            bytes.extend((body.len() as u32).to_le_bytes());
            bytes.extend(crc32fast::hash(body).to_le_bytes());
        }
        bytes.extend_from_slice(body);
    }
    std::fs::create_dir(folder.join("journal")).unwrap();
    std::fs::write(first_segment(folder), bytes).unwrap();

    open(folder).append(Payload::Stdout(b"later".into()));
    assert_eq!(read_stdout(folder).pop(), Some(b"later".into()));
}

fn assert_damage_loses_only_the_rest_of_its_segment(mut chunks: Vec<Vec<u8>>, damage: usize) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut first = open(folder);
    let size = || first_segment(folder).metadata().unwrap().len() as usize;
    let header = size();
    let mut ends = Vec::new();
    for chunk in &chunks {
        first.append(Payload::Stdout(chunk.clone()));
        ends.push(size());
    }

    let mut bytes = std::fs::read(first_segment(folder)).unwrap();
    let damage_position = header + damage / 2 % (bytes.len() - header);
    let is_truncated = damage.is_multiple_of(2);
    if is_truncated {
        bytes.truncate(damage_position)
    } else {
        bytes[damage_position] ^= 0x40
    }
    std::fs::write(first_segment(folder), bytes).unwrap();
    let mut second = open(folder);
    assert!(second.end() > first.end(), "no offset is used again");
    assert_eq!(second.id(), first.id());
    second.append(Payload::Stdout(b"later".into()));

    chunks.truncate(ends.iter().filter(|end| **end <= damage_position).count());
    chunks.push(b"later".into());
    assert_eq!(read_stdout(folder), chunks);
}

fn open(folder: &Path) -> Writer {
    Writer::open(folder, |_, _| {}).unwrap()
}

fn first_segment(folder: &Path) -> PathBuf {
    folder.join("journal/0000000001")
}

fn read_stdout(folder: &Path) -> Vec<Vec<u8>> {
    let mut reader = Reader::new(folder, 0);
    std::iter::from_fn(|| reader.read().unwrap())
        .filter_map(|entry| {
            if let Some(Payload::Stdout(bytes)) = entry.record.payload {
                Some(bytes)
            } else {
                None
            }
        })
        .collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let spawned = Spawned {
        child: Some(Process { pid: 7, birth: 1 }),
        session: 5,
    };
    let records = [
        Payload::Header(Header {
            protocol: 1,
            journal: "id".into(),
            launches: vec!["old".into()],
            ..Header::default()
        }),
        Payload::Launched(Launched {
            id: "run".into(),
            note: b"{}".into(),
        }),
        Payload::Spawned(spawned),
        Payload::Stdout(b"hello\n".into()),
        Payload::Exited(Exited {
            outcome: Some(exited::Outcome::Code(1)),
            ..Exited::default()
        }),
    ];
    let parts = records.map(|payload| {
        let body = Record {
            at: 1,
            payload: Some(payload),
        }
        .encode_to_vec();
        [vec![FRAMED | body.len() as u8], body].concat()
    });
    vec![parts.concat(), parts[..4].concat()]
}

pub fn mutate(input: &mut Vec<u8>, rng: &mut Rng) {
    crate::mutate::bytes(input, &["\x08\0\0\0\0\0\0\0\0"], rng);
}
