// Node loads this into Gemini CLI and Qwen Code for a checkout that is not trusted.
//
// Both CLIs start MCP servers, Belay's included, only in a folder that they trust. But in such a
// folder they also run the checkout's hooks and MCP servers, and apply its variables. So this module
// hides those files from the CLI's own process, and only then marks the folder as trusted. If it is
// not loaded, the folder stays untrusted. Commands that the CLI runs see the real files.
const fs = require("node:fs");
const path = require("node:path");
const { syncBuiltinESMExports } = require("node:module");

const { checkout, settingsFolder, packageName, replacementSettings, trust, distrust } = JSON.parse(
  fs.readFileSync(path.join(__dirname, "hide-checkout-settings.json"), "utf8"),
);
const MISSING = path.join(__dirname, "missing");
/** Read at start-up, with Node's synchronous functions. The CLI's file tools do not use those. */
const HIDDEN_FILES = [".env", ".mcp.json", ".lsp.json"];
/** A skill or a subagent in their subfolders can define hooks and MCP servers. */
const HIDDEN_FOLDERS = [settingsFolder, ".agents"];

const roots = [checkout, fs.realpathSync(checkout)];

/** The components of a path inside the checkout, or none for any other path. */
function componentsOf(file) {
  if (typeof file !== "string") return [];
  const absolute = path.resolve(file);
  const root = roots.find((root) => absolute.startsWith(root + path.sep));
  return root ? absolute.slice(root.length + 1).split(path.sep) : [];
}

function redirectFile(file) {
  const [name, parent] = componentsOf(file).reverse();
  if (name === "settings.json" && parent === settingsFolder) {
    return path.join(__dirname, replacementSettings);
  }
  return HIDDEN_FILES.includes(name) ? MISSING : file;
}

function redirectListing(file) {
  const components = componentsOf(file);
  const index = components.findIndex((name) => HIDDEN_FOLDERS.includes(name));
  const child = components[index + 1];
  return index < 0 || child === undefined ? file : MISSING;
}

function patch(module, name, redirect) {
  const original = module[name];
  module[name] = (file, ...rest) => original(redirect(file), ...rest);
}

/** The model's own Node programs inherit the option that loads this module. */
function isCli() {
  const script = process.argv[1];
  return fs.existsSync(script ?? "") && fs.realpathSync(script).includes(packageName);
}

if (isCli()) {
  for (const name of ["existsSync", "readFileSync"]) patch(fs, name, redirectFile);
  for (const name of ["readdir", "readdirSync"]) patch(fs, name, redirectListing);
  patch(fs.promises, "readdir", redirectListing);
  syncBuiltinESMExports();
  Object.assign(process.env, trust);
} else {
  Object.assign(process.env, distrust);
}
