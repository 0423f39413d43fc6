//! Builds the console with Vite in a copy under `OUT_DIR`, and lists the output files for the
//! crate to embed. Any error fails the build, so that no binary is built without the console.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const LOCK_FILE: &str = "package-lock.json";
const SOURCES: [&str; 6] = [
    "index.html",
    "package.json",
    LOCK_FILE,
    "src",
    "tsconfig.json",
    "vite.config.ts",
];

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Failed to build the console: {error}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let app = out_dir.join("app");
    fs::create_dir_all(&app)?;
    if app.join("src").exists() {
        fs::remove_dir_all(app.join("src"))?;
    }
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
        copy_recursively(Path::new(source), &app.join(source))?;
    }

    install_dependencies(&app)?;
    run(
        &app,
        "node",
        &[
            "node_modules/vite/bin/vite.js",
            "build",
            "--logLevel",
            "warn",
        ],
    )?;

    fs::write(out_dir.join("assets.rs"), generate_asset_table(&app)?)?;
    Ok(())
}

/// Runs `npm ci`, unless the lock file is unchanged since the last install.
fn install_dependencies(app: &Path) -> Result {
    let lock = fs::read(LOCK_FILE)?;
    let installed_lock_path = app.join("node_modules/.installed-lock");
    if fs::read(&installed_lock_path).is_ok_and(|installed| installed == lock) {
        return Ok(());
    }
    run(
        app,
        "npm",
        &[
            "ci",
            "--omit=dev",
            "--ignore-scripts",
            "--prefer-offline",
            "--no-audit",
            "--no-fund",
        ],
    )?;
    fs::write(&installed_lock_path, lock)?;
    Ok(())
}

/// Returns the Rust expression that `lib.rs` includes as `ASSETS`.
fn generate_asset_table(app: &Path) -> Result<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(app.join("dist/assets"))? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    let mut table = String::from("&[\n");
    for name in names {
        let path = format!("/app/dist/assets/{name}");
        writeln!(
            table,
            "({name:?}, include_bytes!(concat!(env!(\"OUT_DIR\"), {path:?}))),"
        )?;
    }
    Ok(table + "]")
}

fn copy_recursively(from: &Path, to: &Path) -> Result {
    if !from.is_dir() {
        return Ok(fs::write(to, fs::read(from)?)?);
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        copy_recursively(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

fn run(folder: &Path, program: &str, arguments: &[&str]) -> Result {
    const NODE_HINT: &str =
        "The console needs Node.js 20.19 or later, with npm: https://nodejs.org";
    let output = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .env("NODE_ENV", "production")
        .output();
    let output = output
        .map_err(|error| format!("`{program}` could not be started ({error}). {NODE_HINT}"))?;
    if output.status.success() {
        return Ok(());
    }
    let log = [output.stdout, output.stderr].concat();
    let log = String::from_utf8_lossy(&log);
    Err(format!(
        "`{program} {}` failed. {NODE_HINT}\n{log}",
        arguments.join(" ")
    )
    .into())
}
