//! What to do about a failed model call.

use alloc::format;
use alloc::string::{String, ToString};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::{Fault, FaultKind, Mission};

const FIRST_WAIT_MS: u64 = 500;
const LONGEST_BACKOFF_MS: u64 = 30_000;
/// Past this, the user is better served by a stopped run that they can resume.
const LONGEST_WAIT_MS: u64 = 15 * 60_000;

pub(crate) enum Remedy {
    RetryAfterMs(u64),
    DropImages,
    GiveUp(String),
}

pub(crate) fn remedy(mission: &Mission, fault: &Fault) -> Remedy {
    use FaultKind::*;
    match fault.kind {
        // Providers do not say reliably which part of a request they refused.
        BadRequest | ContextOverflow if mission.has_images() => Remedy::DropImages,
        BadRequest | ContextOverflow | Misdirected | Auth | Quota | Refused => {
            Remedy::GiveUp(fault.to_string())
        }
        Unreachable | Stalled | Cut | Malformed | Empty | RateLimited | Unavailable | Stopped => {
            let attempts = mission.model_failures;
            let asked = fault.retry_after_ms.unwrap_or(0);
            if attempts > mission.settings.limits.retries {
                Remedy::GiveUp(format!("{fault} (attempts: {attempts})"))
            } else if asked > LONGEST_WAIT_MS {
                Remedy::GiveUp(format!("{fault} (it asks to wait {} minutes)", asked / 60_000))
            } else {
                Remedy::RetryAfterMs(asked.max(backoff_ms(mission)))
            }
        }
    }
}

/// Doubles each time, less up to a quarter, so that runs which failed together do not return together.
fn backoff_ms(mission: &Mission) -> u64 {
    let doublings = mission.model_failures.saturating_sub(1).min(16);
    let full = (FIRST_WAIT_MS << doublings).min(LONGEST_BACKOFF_MS);
    let mut rng = ChaCha8Rng::seed_from_u64(mission.seed);
    rng.set_stream(mission.last_call);
    full - rng.next_u64() % (full / 4)
}
