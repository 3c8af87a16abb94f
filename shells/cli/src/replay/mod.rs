//! `flynn replay`. It reads a log or a bundle, and runs nothing.

mod render;
mod verdict;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use flynn_agent::{Config, Home};
use flynn_core::Record;
use flynn_driver::{Log, RunId, Spine};
use flynn_verify::{Keyring, Report, TrustedKey};

use crate::failure::{FAILED, Failure};
use crate::output::Output;
use crate::policy::Policy;
use crate::{find, json, terminal};

#[derive(Args)]
pub struct Replay {
    /// A run's id, a unique prefix of one, its label, or a bundle from `spine export --with-content`
    #[arg(value_name = "RUN|FILE", required_unless_present = "last")]
    run: Option<String>,
    /// The run last active in this folder, or else anywhere
    #[arg(long, conflicts_with = "run")]
    last: bool,
    /// Stop at this event, and show the state there
    #[arg(long, value_name = "SEQ")]
    to: Option<u64>,
    /// Show every output and diff too
    #[arg(long)]
    full: bool,
    /// Decide every step again, and show the first that differs
    #[arg(long)]
    check: bool,
    /// Write one self-contained web page, to F or else to stdout
    #[arg(long, value_name = "F", num_args = 0..=1, default_missing_value = "-", conflicts_with = "check")]
    html: Option<PathBuf>,
    /// Show where the rules and limits in a TOML file would have stopped the run or asked
    #[arg(long, value_name = "F")]
    policy: Option<PathBuf>,
    /// For a bundle: a public key that must have signed it; repeat for more
    #[arg(long, value_name = "HEX")]
    key: Vec<TrustedKey>,
}

struct Source {
    run: RunId,
    records: Vec<Record>,
    /// The verifier's, where that was needed, and whether it rests on a trusted key.
    report: Option<(Report, bool)>,
    store: Option<PathBuf>,
}

pub fn run(home: &Home, args: Replay, flags: Config, json: bool) -> Result<ExitCode, Failure> {
    let mut source = match args.run.as_deref().map(Path::new) {
        Some(file) if file.is_file() || file.components().count() > 1 => {
            from_file(file, &args.key)?
        }
        _ if !args.key.is_empty() => {
            return Err(Failure::usage(
                "--key is for a bundle; `flynn spine verify --key` checks a stored run",
            ));
        }
        _ => from_store(home, &args, flags.cwd.as_deref())?,
    };
    let (run, last) = (source.run, source.records.len() as u64);
    if let Some(to) = args.to {
        if !(1..=last).contains(&to) {
            return Err(Failure::usage(format!("run {run} has only events 1 to {last}")));
        }
        // Half a step would differ from the whole one that is decided again.
        let rest = source.records[to as usize..]
            .iter()
            .take_while(|it| args.check && it.event.input().is_none());
        source.records.truncate(to as usize + rest.count());
    }
    let policy = Policy::of(args.policy.as_deref(), flags)?;
    if let Some(file) = &args.html {
        if policy.is_some() {
            return Err(Failure::usage(
                "--html shows the run as it was, and takes no other settings",
            ));
        }
        return write_page(&source, file, json).map(|()| ExitCode::SUCCESS);
    }

    let records = &source.records;
    let verdict = match &policy {
        Some(policy) => Some(verdict::under(policy, records)?),
        None => args.check.then(|| verdict::decided_again(records)),
    };
    if json {
        records.iter().try_for_each(|record| json::print_last(&json::event(run, record)))?;
        let result = json::ended(run, &flynn_replay::state_at(records, u64::MAX));
        json::print_last(&result.and(verdict.iter().flat_map(|verdict| verdict.fields.clone())))?;
    } else {
        let cut = (records.len() as u64) < last;
        terminal::print(
            &verdict
                .as_ref()
                .map_or_else(|| render::render(run, records, args.full, cut), |it| it.text.clone()),
        )?;
    }
    Ok(if args.check && verdict.is_some_and(|it| !it.is_same) {
        FAILED.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn from_file(file: &Path, keys: &[TrustedKey]) -> Result<Source, Failure> {
    let name = file.display();
    let bytes = std::fs::read(file)
        .map_err(|cause| Failure::usage(format!("cannot read {name}: {cause}")))?;
    let keyring = (!keys.is_empty()).then(|| Keyring(keys.into()));
    let imported = flynn_driver::import(&bytes, keyring.as_ref())
        .map_err(|why| Failure::failed(format!("cannot replay {name}: {why}")))?;
    if keyring.is_none() {
        terminal::tell(
            "The bundle is whole, but who signed it was not checked; --key HEX does that.",
        );
    }
    let report = Some((imported.report, keyring.is_some()));
    Ok(Source { run: imported.run, records: imported.records, report, store: None })
}

fn from_store(home: &Home, args: &Replay, cwd: Option<&Path>) -> Result<Source, Failure> {
    let store = home.open_store()?;
    let run = find::run(&store, args.run.as_deref(), cwd)?;
    let records = find::records(&store, run)?;
    let verify =
        |_| Spine::of(&store, run)?.verify(&store.keys()?.trusted).map(|report| (report, true));
    let report = args.html.as_ref().map(verify).transpose()?;
    Ok(Source { run, records, report, store: store.folder().map(PathBuf::from) })
}

fn write_page(
    Source { run, records, report, store }: &Source,
    file: &Path,
    json: bool,
) -> Result<(), Failure> {
    let (verdict, trusted) =
        report.as_ref().map_or((None, false), |(report, trusted)| (Some(report), *trusted));
    let page = flynn_replay::html::page(&run.to_string(), records, verdict, trusted);
    let mut output = Output::create(file, store.as_deref(), true, json)?;
    output.write_all(page.as_bytes()).map_err(|cause| output.failure(&cause))?;
    output.finish()?;
    if json {
        return json::print_last(&serde_json::json!({"run": run, "out": file.to_string_lossy()}));
    }
    terminal::tell("Wrote the page. It holds the run's prompts, outputs and diffs.");
    Ok(())
}
