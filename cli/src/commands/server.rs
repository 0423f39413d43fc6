//! `belay server`: runs the server without a local worker.

use anyhow::{Context as _, Result};
use serde_json::json;

use crate::args::config::ServerConfigArgs;
use crate::context::Context;
use crate::local::{init_logging, log_format, shutdown_signal};
use crate::output::details;

pub async fn run(ctx: &Context, args: ServerConfigArgs) -> Result<()> {
    init_logging("info,rmcp=warn");
    let shutdown = shutdown_signal()?;
    let server =
        belay_server::Server::start(args.load(&ctx.data_dir)?, belay_console::router()).await?;
    print_banner(ctx, "Belay is serving", server.url())?;
    server.run_until(shutdown).await
}

/// Prints how to reach the server that is running in the data folder.
pub fn print_banner(ctx: &Context, heading: &str, console_link: &str) -> Result<()> {
    let folder = ctx.data_dir.path()?.display().to_string();
    let server = ctx
        .data_dir
        .running_server()?
        .context("The server has stopped.")?;
    // A service manager mixes stdout into the log, so a JSON log needs a one-line JSON banner.
    if ctx.json || log_format() == "json" {
        let banner = json!({
            "url": server.url,
            "link": console_link,
            "fingerprint": server.fingerprint,
            "data_dir": folder,
        });
        outln!("{banner}");
    } else {
        let fields = [
            ("Console", console_link.to_owned()),
            ("Public URL", server.public_url.unwrap_or_default()),
            ("Data", folder),
            ("Fingerprint", server.fingerprint),
        ];
        outln!("{}", details(heading, &fields, &[]));
    }
    Ok(())
}
