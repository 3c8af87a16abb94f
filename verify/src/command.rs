//! What the two command lines that verify a file have in common.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Code, Keyring, Kind, Report, TrustedKey};

/// What an auditor asks of a file.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Demand {
    /// A public key that you trust, as HEX or KEY_ID=HEX; repeat for more
    #[arg(long, value_name = "HEX")]
    pub key: Vec<TrustedKey>,
    /// Fail unless the file is of this kind
    #[arg(long, value_name = "KIND", requires = "file")]
    pub expect: Option<Kind>,
    /// Fail unless the file proves that a later seal extends the one in OLD
    #[arg(long, value_name = "OLD", requires = "file", conflicts_with = "expect")]
    pub extends: Option<PathBuf>,
}

impl Demand {
    /// Verifies the file at `path`, or stdin for `-`. An error says which file cannot be read.
    pub fn verify(&self, path: &Path) -> Result<Report, String> {
        let keyring = Keyring(self.key.clone());
        let Some(old) = &self.extends else { return verify_file(path, self.expect, &keyring) };
        let proof = verify_file(path, Some(Kind::ConsistencyProof), &keyring)?;
        let old = verify_file(old, None, &keyring)?;
        let failure = match (&proof.before, &old.signed, old.failure()) {
            (Some(_), None, Some(failure)) => failure
                .code
                .because(format!("the earlier file does not verify: {}", failure.message)),
            (Some(before), Some(old), _) if *before != old.checkpoint => Code::ConsistencyInvalid
                .because("it starts from another seal than the earlier file's"),
            _ => return Ok(proof),
        };
        Ok(Report::refusal(proof.kind, failure))
    }
}

fn verify_file(path: &Path, expect: Option<Kind>, keyring: &Keyring) -> Result<Report, String> {
    let unreadable = |cause| format!("cannot read {path:?}: {cause}");
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).map_err(unreadable)?),
    };
    let report = match expect {
        Some(kind) => crate::verify_as(kind, input, keyring),
        None => crate::verify(input, keyring),
    };
    report.map_err(unreadable)
}

/// Gives JSON's escape to whatever is not printable. JSON itself needs that only below U+0020.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_ascii_graphic() || character.escape_debug().len() == 1 {
            shown.push(character);
        } else {
            let mut units = [0; 2];
            shown
                .extend(character.encode_utf16(&mut units).iter().map(|it| format!("\\u{it:04x}")));
        }
    }
    shown
}
