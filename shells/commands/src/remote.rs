//! Whether a network client would send something off this machine.

use std::net::IpAddr;

use crate::args::{Args, fits};
use crate::word::Word;

const BODY: &str = "--data --data-raw --data-binary --data-ascii --data-urlencode --json --form \
    --form-string --upload-file --post-data --post-file --body-data --body-file";
const SSH_VALUED: &str = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";

pub fn sends(program: &str, args: &Args<'_>) -> bool {
    let operands = || args.operands.iter().map(|word| word.text.as_str());
    let writes = |names| args.values(names).any(|how| !fits("GET|get|HEAD|OPTIONS", how));
    match program {
        "curl" | "wget" => {
            let curl = program == "curl";
            let body = args.has(BODY) || (curl && args.has("-d -F -T"));
            ((body && !args.has("-G --get")) || writes("-X --request --method"))
                && !args.has("--unix-socket")
                && operands().chain(args.values("--url")).any(is_remote)
        }
        "http" | "https" | "xh" => {
            fits("POST|PUT|PATCH|DELETE", args.operand(0)) && is_remote(args.operand(1))
        }
        "sftp" => is_remote(args.operand(0)),
        "scp" | "rsync" if !args.has("-n") => operands().any(|operand| {
            operand.split_once(':').is_some_and(|(host, _)| !host.contains('/'))
                && is_remote(operand)
        }),
        "gh" | "glab" if args.operand(0) == "api" => {
            let fields = "-f -F --field --raw-field --input";
            if args.operand(1) == "graphql" {
                return args.values(fields).any(|field| field.contains("mutation"));
            }
            writes("-X --method") || (args.has(fields) && !args.has("-X --method"))
        }
        "aws" | "gsutil" | "gcloud" => {
            operands().take(2).any(|verb| fits("cp|sync|rsync", verb))
                && operands().next_back().is_some_and(|to| fits("s3://*|gs://*", to))
        }
        _ => false,
    }
}

/// The words after ssh's host belong to the remote command, so they are not its options.
pub fn ssh_leaves(words: &[Word]) -> bool {
    let (options, rest) = Args::leading(words, SSH_VALUED);
    let remote = |host: &Word| host.computed || is_remote(&host.text);
    !options.has("-G -V") && rest.first().is_some_and(remote)
}

/// A host in a variable is not plainly remote: `$BASE_URL` is most often a server under test.
fn is_remote(address: &str) -> bool {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host.split(':').next(),
    };
    let host = host.unwrap_or_default().to_ascii_lowercase();
    let local = host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified());
    !(local || fits("|localhost|localhost$*|$*|`*", &host) || host.ends_with(".localhost"))
}
