/// How strongly commands are confined, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// A scrubbed environment, limits and clean-up, and no confinement. Never chosen by default.
    Unconfined,
    /// Landlock and seccomp.
    Basic,
    /// macOS's sandbox. It has never been run.
    Seatbelt,
    /// Namespaces, Landlock and seccomp.
    Full,
}

impl Tier {
    /// The word for it in settings and records.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unconfined => "unconfined",
            Self::Basic => "basic",
            Self::Seatbelt => "seatbelt",
            Self::Full => "full",
        }
    }
}

/// What this host can do, found by trying.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The tier that a run gets by default, if any confined one works.
    pub best: Option<Tier>,
    /// What that tier guarantees here.
    pub enforced: Vec<String>,
    /// What it does not.
    pub not_enforced: Vec<String>,
    /// Why the full tier does not work here, and the fix.
    pub to_improve: Option<String>,
}
