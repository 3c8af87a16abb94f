//! `flynn spine key`.

use flynn_agent::Home;
use serde_json::json;

use super::args::Key;
use crate::failure::Failure;
use crate::{json, terminal};

pub fn run(home: &Home, args: &Key, json: bool) -> Result<(), Failure> {
    let folder = home.open_store()?.key_folder();
    if args.rotate {
        folder.rotate()?;
    }
    args.trust.map(|key| folder.trust(key)).transpose()?;
    if let Some(key) = args.distrust {
        if key == folder.load()?.secret.public() {
            return Err(Failure::usage("that is the signing key; replace it first with --rotate"));
        }
        if !folder.distrust(key)? {
            return Err(Failure::usage(
                "that key is not a trusted one; see `flynn spine key --list`",
            ));
        }
    }

    let keys = folder.load()?;
    let signing = keys.secret.public();
    let trusted: Vec<_> = keys.trusted.0.iter().map(|it| it.key.to_string()).collect();
    if json {
        json::print_last(&json!({"key": signing, "trusted": trusted}))
    } else if args.list || args.trust.is_some() || args.distrust.is_some() {
        terminal::print(&trusted.join("\n"))
    } else {
        terminal::print(&signing.to_string())
    }
}
