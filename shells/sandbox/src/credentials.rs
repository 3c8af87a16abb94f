use std::path::{Path, PathBuf};

/// Relative to the home folder, unless absolute.
#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    // Keys and password stores
    ".ssh", ".gnupg", ".pki", ".netrc", ".password-store", ".config/op", ".config/sops",
    ".local/share/keyrings", ".local/share/kwalletd", "Library/Keychains",
    // Clouds and clusters
    ".aws", ".azure", ".config/gcloud", ".config/doctl", ".config/rclone", ".oci", ".s3cfg",
    ".kube", ".docker/config.json", ".config/containers/auth.json", ".vault-token",
    ".terraform.d/credentials.tfrc.json", "/run/secrets",
    // Code hosts
    ".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli", ".config/hub",
    // Package registries
    ".cargo/credentials", ".cargo/credentials.toml", ".npmrc", ".yarnrc.yml", ".pypirc",
    ".config/pypoetry/auth.toml", ".gem/credentials", ".config/composer/auth.json",
    ".m2/settings-security.xml", ".cache/huggingface/token", ".cache/huggingface/stored_tokens",
    // Databases
    ".pgpass", ".my.cnf",
    // Browsers and mail
    ".mozilla", ".config/mozilla", ".thunderbird", ".config/google-chrome", ".config/chromium",
    ".config/BraveSoftware", ".config/microsoft-edge", "snap/firefox", "snap/chromium", ".var/app",
    "Library/Cookies", "Library/Mail", "Library/Safari", "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    // Other agents
    ".claude", ".claude.json", ".codex", ".gemini", ".pi", ".aider.conf.yml",
    ".config/github-copilot", ".local/share/opencode",
    // What was typed at a prompt
    ".bash_history", ".zsh_history", ".local/share/fish/fish_history", ".local/share/atuin",
    ".python_history", ".node_repl_history", ".psql_history", ".mysql_history",
];

/// Where well-known programs keep secrets for the user at `home`, whether or not they exist.
pub fn credential_paths(home: &Path) -> Vec<PathBuf> {
    CREDENTIALS.iter().map(|path| home.join(path)).collect()
}

/// Settings files that package managers stop at if they cannot read them.
#[cfg(target_os = "linux")]
pub(crate) fn must_look_empty(path: &Path) -> bool {
    [".npmrc", ".yarnrc.yml", ".cargo/credentials", ".cargo/credentials.toml"]
        .iter()
        .any(|name| path.ends_with(name))
}
