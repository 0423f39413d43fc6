//! The arguments, files and environment of Gemini CLI and Qwen Code. The user's own settings apply,
//! and are never modified.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belay_protocol::worker::Launch;
use serde_json::{Value, json};

use super::state::AcpAdapter;
use super::vendor::Vendor;
use crate::adapters::process_spec::{LaunchContext, ProcessSpec};
use crate::adapters::session::Session;

type Spec = ProcessSpec<Session<AcpAdapter>>;
type Variables = BTreeMap<String, String>;

/// In the scratch folder. The CLI reads it in place of an untrusted checkout's settings.
pub const CHECKOUT_SETTINGS_FILE: &str = "checkout-settings.json";

/// Qwen Code rewrites a settings file whose version is older than its own.
const NEVER_MIGRATED_VERSION: u32 = 1000;

/// Adds what both a run and a probe need. The folder is not trusted.
pub fn configure(vendor: Vendor, context: &LaunchContext, effort: Option<&str>, spec: &mut Spec) {
    match vendor {
        Vendor::Gemini => configure_gemini(context, spec),
        Vendor::Qwen => configure_qwen(context, effort, spec),
    }
    let distrust = trust_variables(vendor, false, context.folder, context, spec);
    spec.env.extend(distrust);
}

/// Adds what only a run needs, after [`configure`].
pub fn configure_run(vendor: Vendor, launch: &Launch, context: &LaunchContext, spec: &mut Spec) {
    // In the other modes the CLI approves tool calls and plans by itself.
    if !has_option(context, &["--approval-mode", "--yolo", "-y"]) {
        spec.argv.push("--approval-mode=default".into());
    }
    if let Some(skills) = context.skills_folder() {
        spec.argv.push(format!("--include-directories={skills}"));
    }

    let directory = launch
        .workspace
        .as_ref()
        .map_or("", |workspace| &workspace.directory);
    let depth = Path::new(directory).components().count();
    let checkout = context.folder.ancestors().nth(depth);
    let checkout = checkout.unwrap_or(context.folder);
    let trust = trust_variables(vendor, true, checkout, context, spec);
    if launch.trust_repository {
        spec.env.extend(trust);
        return;
    }

    let mut distrust = spec.env.clone();
    distrust.retain(|name, _| trust.contains_key(name));
    let options = json!({
        "checkout": checkout,
        "settingsFolder": vendor.settings_folder(),
        "packageName": match vendor {
            Vendor::Gemini => "gemini-cli",
            Vendor::Qwen => "qwen-code",
        },
        "replacementSettings": CHECKOUT_SETTINGS_FILE,
        "trust": trust,
        "distrust": distrust,
    });
    add_file(context, spec, "hide-checkout-settings.json", &options);
    let no_settings = empty_settings(vendor);
    add_file(context, spec, CHECKOUT_SETTINGS_FILE, &no_settings);

    let module = context.scratch.join("hide-checkout-settings.cjs");
    let users_options = context.env.get("NODE_OPTIONS").map_or("", String::as_str);
    let node_options = format!("{users_options} --require {}", json!(module));
    spec.env.insert("NODE_OPTIONS".into(), node_options);
    let source = include_str!("hide_checkout_settings.cjs");
    spec.files.push((module, source.into()));
}

pub fn empty_settings(vendor: Vendor) -> Value {
    match vendor {
        Vendor::Gemini => json!({}),
        Vendor::Qwen => json!({"$version": NEVER_MIGRATED_VERSION}),
    }
}

/// The option that selects the agent's model, if ACP's own request must not be used. Qwen Code
/// accepts only its own form there, `NAME(PROVIDER)`, and saves the choice in the user's settings.
pub fn model_option(vendor: Vendor, launch: &Launch, context: &LaunchContext) -> Option<String> {
    let model = launch.model.as_ref()?;
    let is_needed =
        vendor == Vendor::Qwen && !model.ends_with(')') && !has_option(context, &["--model", "-m"]);
    is_needed.then(|| format!("--model={model}"))
}

/// Qwen Code offers ACP's option for the effort only for a model that its settings list. Any other
/// model gets the effort from Belay's defaults, unless the user's settings have one of their own.
pub fn takes_effort_from_defaults(vendor: Vendor, context: &LaunchContext) -> bool {
    if vendor != Vendor::Qwen {
        return false;
    }
    let folder = match (context.env.get("QWEN_HOME"), context.env.get("HOME")) {
        (Some(folder), _) => PathBuf::from(folder),
        (None, Some(home)) => Path::new(home).join(vendor.settings_folder()),
        (None, None) => return true,
    };
    !std::fs::read_to_string(folder.join("settings.json"))
        .is_ok_and(|settings| settings.contains("\"reasoningEffort\""))
}

fn configure_gemini(context: &LaunchContext, spec: &mut Spec) {
    spec.env
        .insert("GEMINI_CLI_NO_RELAUNCH".into(), "true".into());
    // With a key but no chosen login, the CLI opens new sessions and refuses to load one. ACP's
    // `authenticate` would cure that, but writes the user's settings and can delete their login.
    if context.env.contains_key("GEMINI_API_KEY") && !has_chosen_gemini_login(context) {
        spec.env
            .insert("GEMINI_CLI_AUTH_OVERRIDE".into(), "gemini-api-key".into());
    }
}

fn has_chosen_gemini_login(context: &LaunchContext) -> bool {
    let home = context.env.get("GEMINI_CLI_HOME");
    let Some(home) = home.or(context.env.get("HOME")) else {
        return false;
    };
    std::fs::read_to_string(Path::new(home).join(".gemini/settings.json"))
        .is_ok_and(|settings| settings.contains("\"selectedType\""))
}

fn configure_qwen(context: &LaunchContext, effort: Option<&str>, spec: &mut Spec) {
    let mut defaults = json!({
        "$version": NEVER_MIGRATED_VERSION,
        "security": {"folderTrust": {"enabled": true}},
        // All agents on a worker would share this memory, and its upkeep costs model calls.
        "memory": {"enableManagedAutoMemory": false},
        "ui": {"enableFollowupSuggestions": false},
        // Otherwise the model must search for Belay's tools.
        "tools": {"toolSearch": {"enabled": false}},
        // Work in another worktree would be missing from the task's result.
        "permissions": {"deny": ["enter_worktree", "exit_worktree"]},
    });
    if let Some(effort) = effort {
        defaults["model"] = json!({"reasoningEffort": effort});
    }
    let file = add_file(context, spec, "qwen-defaults.json", &defaults);
    let variables = [
        ("QWEN_CODE_SYSTEM_DEFAULTS_PATH", &*file.to_string_lossy()),
        ("QWEN_CODE_NO_RELAUNCH", "true"),
        // Otherwise the first request can go out before Belay's tools are known.
        ("QWEN_CODE_LEGACY_MCP_BLOCKING", "1"),
        // Timers would end with the run.
        ("QWEN_CODE_DISABLE_CRON", "1"),
    ];
    spec.env
        .extend(variables.map(|(name, value)| (name.into(), value.into())));
}

/// The variables that make the CLI trust or distrust `folder`, whatever the user has chosen.
fn trust_variables(
    vendor: Vendor,
    trusted: bool,
    folder: &Path,
    context: &LaunchContext,
    spec: &mut Spec,
) -> Variables {
    let (name, value) = match vendor {
        Vendor::Gemini => ("GEMINI_CLI_TRUST_WORKSPACE", trusted.to_string()),
        Vendor::Qwen => {
            let (name, level) = if trusted {
                ("trusted-folders.json", "TRUST_FOLDER")
            } else {
                ("untrusted-folders.json", "DO_NOT_TRUST")
            };
            let folders = json!({folder.display().to_string(): level});
            let file = add_file(context, spec, name, &folders);
            ("QWEN_CODE_TRUSTED_FOLDERS_PATH", file.display().to_string())
        }
    };
    Variables::from([(name.into(), value)])
}

fn add_file(context: &LaunchContext, spec: &mut Spec, name: &str, content: &Value) -> PathBuf {
    let path = context.scratch.join(name);
    spec.files.push((path.clone(), content.to_string()));
    path
}

/// Whether the runtime's own command has one of these options.
fn has_option(context: &LaunchContext, names: &[&str]) -> bool {
    let name_of = |argument: &String| argument.split('=').next().unwrap_or_default().to_owned();
    let mut options = context.command.iter().map(name_of);
    options.any(|option| names.contains(&option.as_str()))
}
