//! Runs the standard's vectors. One passes if it gets its manifest's verdict and failure code.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use flynn_verify::{Chain, Code, Failure, Keyring, Kind, TrustedKey};
use serde::{Deserialize, Serialize};

use crate::unreadable;

const SUITES: [&str; 2] = ["structural", "crypto"];

#[derive(Deserialize)]
struct Manifest {
    suite_version: String,
    #[serde(default)]
    keyring: Vec<Key>,
    vectors: Vec<Vector>,
}

#[derive(Deserialize)]
struct Key {
    key_id: String,
    public_key_hex: String,
}

#[derive(Deserialize)]
struct Vector {
    id: String,
    expect: Expect,
    failure_code: Option<String>,
    #[serde(flatten)]
    input: Input,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Expect {
    Accept,
    Reject,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Input {
    Events { events: Vec<PathBuf> },
    Artifact { kind: Artifact, artifact: PathBuf },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Artifact {
    Checkpoint,
    EventProof,
    Consistency,
    #[serde(alias = "governance", alias = "ground_truth")]
    Run,
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub ok: bool,
    suite_version: String,
    passed: usize,
    total: usize,
    failures: Vec<Miss>,
}

#[derive(Serialize)]
struct Miss {
    id: String,
    expected: String,
    got: &'static str,
}

pub fn run(folder: &Path) -> Result<Tally, String> {
    let mut tally = Tally::default();
    for suite in SUITES {
        let folder = folder.join(suite);
        let path = folder.join("manifest.json");
        let text = fs::read_to_string(&path).map_err(unreadable(&path))?;
        let manifest: Manifest =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(unreadable(&path))?;
        let keys = manifest.keyring.into_iter().map(|Key { key_id, public_key_hex }| {
            public_key_hex.parse().map(|key| TrustedKey { id: Some(key_id), key })
        });
        let keyring = keys.collect::<Result<Keyring, _>>().map_err(unreadable(&path))?;

        tally.suite_version = manifest.suite_version;
        for Vector { id, expect, failure_code, input } in manifest.vectors {
            let got = judge(&folder, input, &keyring)?.map_or("accept", Code::name);
            let expected = match expect {
                Expect::Accept => "accept".into(),
                Expect::Reject => failure_code.unwrap_or_default(),
            };
            tally.total += 1;
            tally.failures.extend((got != expected).then_some(Miss { id, expected, got }));
        }
    }
    tally.passed = tally.total - tally.failures.len();
    tally.ok = tally.total > 0 && tally.failures.is_empty();
    Ok(tally)
}

fn judge(folder: &Path, input: Input, keyring: &Keyring) -> Result<Option<Code>, String> {
    let read = |name: &PathBuf| {
        let path = folder.join(name);
        fs::read(&path).map_err(unreadable(&path))
    };
    match input {
        Input::Events { events } => {
            let events: Vec<_> = events.iter().map(read).collect::<Result<_, _>>()?;
            Ok(check_chain(&events).err().map(|failure| failure.code))
        }
        Input::Artifact { kind, artifact } => {
            let kind = match kind {
                Artifact::Checkpoint => Kind::Checkpoint,
                Artifact::EventProof => Kind::EventProof,
                Artifact::Consistency => Kind::ConsistencyProof,
                Artifact::Run => Kind::Record,
            };
            let report = flynn_verify::verify_as(kind, &read(&artifact)?[..], keyring);
            Ok(report.map_err(unreadable(&artifact))?.failure().map(|failure| failure.code))
        }
    }
}

fn check_chain(events: &[Vec<u8>]) -> Result<(), Failure> {
    let mut chain = Chain::default();
    events.iter().try_for_each(|event| chain.push(event).map(drop))?;
    chain.finish()
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Miss { id, expected, got } in &self.failures {
            writeln!(f, "{}: expected {}, got {got}", id.escape_debug(), expected.escape_debug())?;
        }
        write!(f, "{} of {} vectors pass", self.passed, self.total)?;
        if self.ok {
            write!(f, ": Provetrail L4, suite {}", self.suite_version.escape_debug())?;
        }
        Ok(())
    }
}
