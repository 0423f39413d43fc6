//! Java reads neither HOME nor the proxy's variables, so it gets both as system properties.

use std::process::Command;

use crate::environment::Environment;

/// Every JVM reads it, also one that Maven or Gradle starts.
const OPTIONS_VARIABLE: &str = "JAVA_TOOL_OPTIONS";
/// Without this, Maven 3.9 takes a proxy only from its own settings.
const MAVEN_OPTION: &str = "-Daether.connector.http.useSystemProperties=true";

/// The command's own options are kept. They come first, because the last value of a property wins.
pub fn add_options(command: &mut Command, sandbox_env: &Environment) {
    let proxy = sandbox_env.get("HTTP_PROXY");
    let address = proxy.and_then(|url| url.strip_prefix("http://")?.rsplit_once(':'));
    let (Some((host, port)), Some(home)) = (address, sandbox_env.get("HOME")) else {
        return;
    };
    let own = command
        .get_envs()
        .find(|(name, _)| *name == OPTIONS_VARIABLE);
    let own = own.and_then(|(_, value)| value?.to_str());

    let mut options: Vec<_> = own.into_iter().map(str::to_owned).collect();
    for scheme in ["http", "https"] {
        options.push(format!("-D{scheme}.proxyHost={host}"));
        options.push(format!("-D{scheme}.proxyPort={port}"));
    }
    options.push(MAVEN_OPTION.to_owned());
    options.push(format!("-Duser.home={}", quote(home)));
    command.env(OPTIONS_VARIABLE, options.join(" "));
}

/// The JVM joins quoted pieces as a shell does, and has no escapes.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r#"'"'"'"#))
}
