//! The fixtures are complete and neutral, and the migrations behind them have not changed.

use sha2::{Digest, Sha256};

use super::release::{RELEASES, count_rows, query_strings, source_path, table_names};
use crate::support::*;

#[test]
fn every_recorded_release_is_tested() {
    for entry in std::fs::read_dir(source_path("tests/fixtures")).unwrap() {
        let folder = entry.unwrap().path();
        if folder.join("commit").exists() {
            let is_listed = RELEASES
                .iter()
                .any(|release| folder.ends_with(release.name));
            assert!(is_listed, "add {} to RELEASES", folder.display());
        }
    }
}

#[test]
fn every_table_of_a_released_database_has_rows() {
    for release in RELEASES {
        for archive in ["data-folder.tar.gz", "backup.tar.gz"] {
            let scratch = Scratch::new();
            release.unpack(archive, &scratch, "server");
            let database = rusqlite::Connection::open(scratch.path("server/belay.db")).unwrap();
            let mut tables = table_names(&database, "main");
            assert!(
                tables.len() >= 89,
                "{archive} of {} has only {tables:?}",
                release.name
            );
            tables.retain(|table| count_rows(&database, table) == 0);
            assert!(
                tables.is_empty(),
                "{archive} of {} has no rows in {tables:?}",
                release.name
            );
        }
    }
}

#[test]
fn fixtures_name_nothing_of_the_machine_that_recorded_them() {
    for release in RELEASES {
        let scratch = Scratch::new();
        let folders = ["data-folder", "backup", "worker-folder", "origin"];
        for folder in folders {
            release.unpack(&format!("{folder}.tar.gz"), &scratch, folder);
        }
        let mut paths = folders.map(|folder| scratch.path(folder)).to_vec();
        paths.push(release.decompress("replies.json", &scratch));
        paths.push(release.path(""));
        for path in paths {
            for prefix in [
                "/tmp/",
                "/home/",
                "/root/",
                "/Users/",
                env!("CARGO_MANIFEST_DIR"),
            ] {
                // A checkout may lie at a path as plain as /belay, which the neutral path contains.
                if !"/srv/belay/builder/work/".contains(prefix) {
                    assert!(
                        !any_file_contains(&path, prefix),
                        "{} contains {prefix}",
                        path.display()
                    );
                }
            }
        }
        let database = rusqlite::Connection::open(scratch.path("data-folder/belay.db")).unwrap();
        assert_eq!(
            query_strings(&database, "SELECT DISTINCT hostname FROM workers", []),
            ["belay-host"]
        );
    }
}

#[test]
fn released_migrations_are_unchanged() {
    for release in RELEASES {
        let checksums = release.read("migrations.sha256");
        assert!(checksums.lines().count() >= 15);
        for line in checksums.lines() {
            let (released, path) = line.split_once("  ").unwrap();
            let today = hex::encode(Sha256::digest(std::fs::read(source_path(path)).unwrap()));
            assert_eq!(
                today, released,
                "{path} is part of {}: add a new migration instead",
                release.name
            );
        }
    }
}
