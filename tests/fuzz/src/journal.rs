//! A supervisor's journal. The input is a run of parts, each a byte and then a body of up to 127 bytes. The byte holds
//! the body's length, and in its top bit whether the body gets a record's prefix, and so reaches the decoder.

use std::path::{Path, PathBuf};

use belay_protocol::supervisor::record::What;
use belay_protocol::supervisor::{Exited, Header, Launched, Process, Record, Spawned, exited};
use belay_supervisor::journal::{Reader, Writer};
use fastrand::Rng;
use prost::Message;

const FRAMED: u8 = 0x80;

pub fn check(mut input: &[u8]) {
    let damage = crc32fast::hash(input) as usize;
    let mut parts = Vec::new();
    while let Some((first, rest)) = input.split_first() {
        let body;
        (body, input) = rest.split_at(rest.len().min((first & !FRAMED).into()));
        parts.push((body, first & FRAMED != 0));
    }
    any_bytes_in_a_segment_are_read_past(&parts);
    if !parts.is_empty() {
        damage_costs_only_the_rest_of_its_segment(Vec::from_iter(parts.iter().map(|(body, _)| body.to_vec())), damage);
    }
}

fn any_bytes_in_a_segment_are_read_past(parts: &[(&[u8], bool)]) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let bytes = parts.iter().flat_map(|(body, framed)| match framed {
        true => [&(body.len() as u32).to_le_bytes(), &crc32fast::hash(body).to_le_bytes(), *body].concat(),
        false => body.to_vec(),
    });
    std::fs::create_dir(folder.join("journal")).unwrap();
    std::fs::write(first_segment(folder), Vec::from_iter(bytes)).unwrap();

    open(folder).append(What::Stdout(b"later".into()));
    assert_eq!(output(folder).pop(), Some(b"later".into()));
}

fn damage_costs_only_the_rest_of_its_segment(mut pieces: Vec<Vec<u8>>, damage: usize) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut first = open(folder);
    let size = || first_segment(folder).metadata().unwrap().len() as usize;
    let header = size();
    let ends = Vec::from_iter(pieces.iter().map(|piece| {
        first.append(What::Stdout(piece.clone()));
        size()
    }));

    let mut bytes = std::fs::read(first_segment(folder)).unwrap();
    let (place, torn) = (header + damage / 2 % (bytes.len() - header), damage.is_multiple_of(2));
    if torn {
        bytes.truncate(place)
    } else {
        bytes[place] ^= 0x40
    }
    std::fs::write(first_segment(folder), bytes).unwrap();
    let mut second = open(folder);
    assert!(second.end() > first.end(), "no offset is used again");
    assert_eq!(second.id(), first.id());
    second.append(What::Stdout(b"later".into()));

    pieces.truncate(ends.iter().filter(|end| **end <= place).count());
    pieces.push(b"later".into());
    assert_eq!(output(folder), pieces);
}

fn open(folder: &Path) -> Writer {
    Writer::open(folder, |_, _| {}).unwrap()
}

fn first_segment(folder: &Path) -> PathBuf {
    folder.join("journal/0000000001")
}

fn output(folder: &Path) -> Vec<Vec<u8>> {
    let mut reader = Reader::new(folder, 0);
    std::iter::from_fn(|| reader.read().unwrap())
        .filter_map(|entry| if let Some(What::Stdout(bytes)) = entry.record.what { Some(bytes) } else { None })
        .collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let spawned = Spawned { child: Some(Process { pid: 7, birth: 1 }), session: 5 };
    let records = [
        What::Header(Header { protocol: 1, journal: "id".into(), launches: vec!["old".into()], ..Header::default() }),
        What::Launched(Launched { id: "run".into(), note: b"{}".into() }),
        What::Spawned(spawned),
        What::Stdout(b"hello\n".into()),
        What::Exited(Exited { how: Some(exited::How::Code(1)) }),
    ];
    let parts = records.map(|what| {
        let body = Record { at: 1, what: Some(what) }.encode_to_vec();
        [vec![FRAMED | body.len() as u8], body].concat()
    });
    vec![parts.concat(), parts[..4].concat()]
}

pub fn spoil(input: &mut Vec<u8>, rng: &mut Rng) {
    crate::spoil::bytes(input, &["\x08\0\0\0\0\0\0\0\0"], rng);
}
