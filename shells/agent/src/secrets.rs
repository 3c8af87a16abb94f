//! Keeping the secrets that flynn knows out of all that it records or sends.

use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock};

use flynn_core::{Blocked, Input, Outcome, Part, Response, Snapshot};
use flynn_models::PROVIDERS;
use flynn_vault::{Masker, Secret, Vault};

const SECRET_WORDS: [&str; 11] = [
    "auth",
    "credential",
    "credentials",
    "key",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "pwd",
    "secret",
    "token",
];

/// Whether a variable or a setting is named like a secret, as `API_TOKEN` and `dbPassword` are.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|letter: char| !letter.is_alphabetic());
    words.any(|word| SECRET_WORDS.iter().any(|secret| word.ends_with(secret)))
}

pub(crate) struct Secrets {
    vault: Option<Arc<Vault>>,
    /// Those that are not in the vault.
    others: Vec<(String, Secret)>,
    masker: RwLock<Masker>,
}

impl Secrets {
    /// Knows the vault's, the providers' variables, the secret ones of `passed`, and `more`.
    pub(crate) fn new(
        vault: Option<Arc<Vault>>,
        passed: &[String],
        more: &[(&str, Option<&str>)],
    ) -> Self {
        let names = PROVIDERS.iter().map(|provider| provider.key_variable);
        let names = names
            .chain(["FLYNN_VAULT_PASSPHRASE"])
            .chain(passed.iter().map(String::as_str).filter(|it| is_secret_name(it)));
        let variables = names.filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let more = more.iter().filter_map(|(name, value)| Some((*name, (*value)?.to_owned())));
        let others = variables
            .chain(more)
            .filter_map(|(name, value)| Some((name.into(), Secret::new(&value).ok()?)));
        let secrets = Self { vault, others: others.collect(), masker: RwLock::default() };
        secrets.refresh();
        secrets
    }

    /// Learns what the vault has now.
    pub(crate) fn refresh(&self) {
        let kept = self.vault.iter().flat_map(|vault| vault.at_hand());
        let masker = Masker::new(self.others.iter().cloned().chain(kept));
        *self.masker.write().unwrap_or_else(PoisonError::into_inner) = masker;
    }

    pub(crate) fn has_marker(&self, text: &str) -> bool {
        self.masker.read().unwrap_or_else(PoisonError::into_inner).has_marker(text)
    }

    /// Returns whether it changed.
    pub(crate) fn mask<T: AsRef<str> + From<String>>(&self, text: &mut T) -> bool {
        let masked =
            match self.masker.read().unwrap_or_else(PoisonError::into_inner).mask(text.as_ref()) {
                Cow::Borrowed(_) => return false,
                Cow::Owned(masked) => masked,
            };
        *text = masked.into();
        true
    }

    /// A call's outcome is masked before this, as it is made.
    pub(crate) fn masked_input(&self, mut input: Input) -> Input {
        match &mut input {
            Input::Start { objective: text, .. }
            | Input::Resume { message: Some(text), .. }
            | Input::Steer(text) => _ = self.mask(text),
            Input::Files { snapshot, .. } => self.mask_snapshot(snapshot),
            _ => {}
        }
        input
    }

    pub(crate) fn mask_response(&self, response: &mut Response) {
        // Signed reasoning cannot be changed, but it can be left out.
        response.parts.retain_mut(|part| match part {
            Part::Text(text) => {
                self.mask(text);
                true
            }
            Part::ToolUse(call) => {
                [&mut call.id, &mut call.name].into_iter().for_each(|it| _ = self.mask(it));
                self.mask(&mut call.arguments);
                true
            }
            Part::Reasoning { text, opaque } => !self.mask(text) && !self.mask(opaque),
        });
        if let flynn_core::Finish::Fault(fault) = &mut response.finish {
            self.mask(&mut fault.message);
        }
    }

    pub(crate) fn mask_snapshot(&self, snapshot: &mut Snapshot) {
        self.mask(&mut snapshot.diff);
        let paths = snapshot.changes.iter_mut().map(|(path, _)| path).chain(&mut snapshot.withheld);
        paths.for_each(|path| _ = self.mask(path));
    }

    pub(crate) fn mask_outcome(&self, outcome: &mut Outcome) {
        let (text, snapshot, Blocked { denied, forbidden, reverted }) = match outcome {
            Outcome::Tool(it) => (&mut it.result.text, &mut it.snapshot, &mut it.blocked),
            Outcome::Check(it) => (&mut it.output, &mut it.snapshot, &mut it.blocked),
            Outcome::Model { .. } | Outcome::Lost { .. } => return,
        };
        self.mask(text);
        snapshot.iter_mut().for_each(|snapshot| self.mask_snapshot(snapshot));
        reverted.iter_mut().chain(forbidden).for_each(|line| _ = self.mask(line));
        denied.retain(|grant| !self.mask(&mut crate::rule_text(grant)));
    }
}
