//! The `flynn-sim` command.

use std::fmt::{Display, Write as _};
use std::io::Write;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use clap::{Parser, Subcommand};
use flynn_sim::{Case, Report, Simulator};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

/// Runs flynn's real driver, core and codecs against seeded worlds full of faults
#[derive(Parser)]
#[command(
    name = "flynn-sim",
    version,
    after_help = "Exit codes: 0 no violation, 1 a violation, 2 bad usage"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only JSON on stdout
    #[arg(long, global = true)]
    json: bool,
    /// A TOML file that pins faults, limits, policy or the model's habits
    #[arg(long, global = true, value_name = "FILE")]
    scenario: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Play a range of seeds, and shrink the first that fails
    Run {
        /// From A up to but not including B, or a single seed
        #[arg(long, value_name = "A..B", value_parser = parse_seeds)]
        seeds: Range<u64>,
        /// [default: one for each core]
        #[arg(long, value_name = "N")]
        threads: Option<NonZeroUsize>,
        /// Save a failure as a scripted case
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
        /// List how many missions reached each rare branch
        #[arg(long)]
        branches: bool,
    },
    /// Show one seed's mission, move by move
    Show {
        seed: u64,
        /// Save it as a scripted case
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
    },
    /// Play a scripted case, move by move
    Play { case: PathBuf },
}

/// Whether all was well, and what to print as text and as JSON.
struct Said(bool, String, serde_json::Value);

fn main() -> ExitCode {
    let Cli { command, json, scenario } = Cli::parse();
    match run(command, scenario.as_deref()) {
        Ok(Said(ok, text, value)) => {
            _ = writeln!(std::io::stdout(), "{}", if json { value.to_string() } else { text });
            ExitCode::from(u8::from(!ok))
        }
        Err(why) => {
            eprintln!("flynn-sim: {why}");
            ExitCode::from(2)
        }
    }
}

fn run(command: Command, scenario: Option<&Path>) -> Result<Said, String> {
    let mut simulator = Simulator::new(scenario.map(load).transpose()?.unwrap_or_default());
    match command {
        Command::Run { seeds, threads, save, branches } => {
            let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} seeds, {eta} left");
            let bar = ProgressBar::new(seeds.end - seeds.start)
                .with_style(style.map_err(|it| it.to_string())?);
            if let Some(threads) = threads {
                simulator = simulator.threads(threads);
            }
            let ticking = bar.clone();
            let report = simulator.on_progress(move |missions| ticking.inc(missions)).run(seeds);
            bar.finish_and_clear();
            // A failure that took an hour to find is printed even if it cannot be saved.
            if let Some(Err(why)) =
                report.failure.as_ref().zip(save).map(|(failure, path)| store(&failure.case, &path))
            {
                eprintln!("flynn-sim: {why}");
            }
            let mut value = json!(report);
            value["seconds"] = json!(bar.elapsed().as_secs_f64());
            Ok(Said(report.ok, summary(&report, bar.elapsed(), branches), value))
        }
        Command::Show { seed, save } => {
            let case = simulator.case(seed);
            save.map(|path| store(&case, &path)).transpose()?;
            Ok(play(&simulator, &case))
        }
        Command::Play { .. } if scenario.is_some() => {
            Err("a case is complete, so it takes no scenario".into())
        }
        Command::Play { case } => Ok(play(&simulator, &load(&case)?)),
    }
}

fn play(simulator: &Simulator, case: &Case) -> Said {
    let played = simulator.play(case);
    let (ok, digest) =
        (played.violation.is_none(), played.digest.map(|byte| format!("{byte:02x}")).concat());
    let verdict =
        played.violation.as_ref().map_or("ok".into(), |violation| format!("FAILED {violation}"));
    let text = format!("terms {}\n{}\n{verdict}", case.terms, played.trace.join("\n"));
    Said(
        ok,
        text,
        json!({"ok": ok, "digest": digest, "violation": played.violation, "trace": played.trace}),
    )
}

fn summary(report: &Report, took: Duration, branches: bool) -> String {
    if let Some(failure) = &report.failure {
        let (seed, terms, trace) = (failure.seed, &failure.case.terms, failure.trace.join("\n"));
        return format!(
            "seed {seed} fails. Shrunk:\n\nterms {terms}\n{trace}\n\nFAILED {}",
            failure.violation
        );
    }
    let (missions, seconds) = (report.missions, took.as_secs_f64());
    let mut text = format!(
        "ok: {missions} missions, {} events, in {seconds:.1} s ({:.0} a second)",
        report.events,
        missions as f64 / seconds
    );
    let reached = report.reached.values().filter(|count| **count > 0).count();
    _ = write!(
        text,
        "\ndigest {}\nreached {reached} of {} rare branches",
        report.digest,
        report.reached.len()
    );
    for (mark, count) in report.reached.iter().filter(|(_, count)| branches || **count == 0) {
        _ = write!(text, "\n{count:>9} {mark}");
    }
    text
}

fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str| text.trim().replace('_', "").parse::<u64>().ok();
    let seeds = match text.split_once("..") {
        Some((from, to)) => number(from).zip(number(to)).map(|(from, to)| from..to),
        None => number(text).map(|seed| seed..seed.saturating_add(1)),
    };
    seeds
        .filter(|seeds| !seeds.is_empty())
        .ok_or("expected A..B with A below B, such as 0..1000".into())
}

fn load<T: FromStr<Err: Display>>(path: &Path) -> Result<T, String> {
    let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string());
    let parsed = text.and_then(|text| text.parse::<T>().map_err(|cause| cause.to_string()));
    parsed.map_err(|cause| format!("{}: {cause}", path.display()))
}

fn store(case: &Case, path: &Path) -> Result<(), String> {
    std::fs::write(path, case.to_string())
        .map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}
