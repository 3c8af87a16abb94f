use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use flynn_fake::{Fake, Protocol, Seen, Turn};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const KEY: &str = "sk-test-0123456789";
/// Long enough for a loaded machine. Only a test that fails waits it out.
const PATIENCE: Duration = Duration::from_secs(60);

/// A project, a home, a temp folder and a provider, all scratch.
pub struct Scene {
    _root: TempDir,
    pub root: PathBuf,
    pub fake: Fake,
    pub protocol: Protocol,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

impl Scene {
    pub fn script(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self::new(Protocol::Chat, Fake::script(turns))
    }

    pub fn new(protocol: Protocol, fake: Fake) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        for folder in ["project", "home/flynn", "tmp"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        Self { _root: dir, root, fake, protocol }
    }

    /// `name` is relative to the project.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join("project").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn config(&self, text: &str) {
        self.write("../home/flynn/config.toml", text);
    }

    /// flynn with no key in its environment.
    pub fn bare(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flynn"));
        command.args(args).current_dir(self.path("")).env_clear();
        command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        command.env("HOME", self.root.join("home")).env("TMPDIR", self.root.join("tmp"));
        command.env("FLYNN_HOME", self.root.join("home/flynn"));
        // Whichever provider a run picks, it can reach only the fake.
        command.env("ANTHROPIC_BASE_URL", self.fake.base_url(Protocol::Messages));
        command.env("OPENAI_BASE_URL", self.fake.base_url(Protocol::Chat));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// flynn with the key of this scene's provider.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.bare(args);
        command.env(format!("{}_API_KEY", self.protocol.provider().to_uppercase()), KEY);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        let ran = Ran::of(&mut self.command(args));
        assert_eq!(self.fake.violations(), [""; 0], "a real provider would have refused");
        ran
    }

    pub fn goal(&self, flags: &[&str]) -> Ran {
        self.run(&[&["goal", "Do the job."], flags].concat())
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub fn last_request(&self) -> Seen {
        self.fake.requests().pop().unwrap()
    }

    /// The tool results in the last request.
    pub fn results(&self) -> Vec<String> {
        self.last_request().results().iter().map(|result| result.text.clone()).collect()
    }

    /// The ids of live processes that work in this scene, or name it in their arguments as a supervisor does.
    pub fn processes(&self) -> Vec<String> {
        let here = |process: &Path| {
            let arguments = fs::read_to_string(process.join("cmdline")).unwrap_or_default();
            arguments.contains(self.root.to_str().unwrap())
                || fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&self.root))
        };
        let processes =
            fs::read_dir("/proc").unwrap().flatten().filter(|entry| here(&entry.path()));
        processes.map(|entry| entry.file_name().into_string().unwrap()).collect()
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn wait(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no `{words}` in stderr:\n{}", self.stderr);
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The last line of JSON.
    pub fn json(&self) -> Value {
        self.lines().pop().unwrap()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// Stands in for a full disk, which needs a privilege: both make LMDB's write fail.
pub fn with_file_size_limit(command: &Command, bytes: u64) -> Command {
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" \"$@\"", bytes / 512)]);
    limited.arg(command.get_program()).args(command.get_args());
    limited.current_dir(command.get_current_dir().unwrap()).stdin(Stdio::null()).env_clear();
    limited.envs(command.get_envs().map(|(name, value)| (name, value.unwrap())));
    limited
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
