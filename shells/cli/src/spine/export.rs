//! `flynn spine export` and `flynn spine prove`. Nothing is written whose integrity does not hold.

use std::io::Read;
use std::path::Path;

use flynn_agent::{Home, Store};
use flynn_driver::{Log, LogError, RunId, Seal, Spine};
use flynn_verify::command::Demand;
use flynn_verify::{Keyring, Kind, Report, Signed};
use serde_json::json;

use super::args::{Export, Prove};
use crate::failure::Failure;
use crate::output::Output;
use crate::{find, json, terminal};

pub fn record(home: &Home, args: Export, cwd: Option<&Path>, json: bool) -> Result<(), Failure> {
    let store = home.open_store()?;
    let run = find::run(&store, args.which.run.as_deref(), cwd)?;
    let spine = Spine::of(&store, run)?;
    let target = Target { store: &store, run, out: &args.out, json };
    if args.with_content {
        target.write(Kind::Bundle, spine.bundle()?)
    } else {
        target.write(Kind::Record, spine.record())
    }
}

pub fn proof(home: &Home, args: Prove, cwd: Option<&Path>, json: bool) -> Result<(), Failure> {
    let store = home.open_store()?;
    let run = find::run(&store, args.which.run.as_deref(), cwd)?;
    let spine = Spine::of(&store, run)?;
    let (kind, proof) = match (args.event, &args.since_file) {
        (Some(seq), _) => (Kind::EventProof, spine.prove_event(seq)?),
        (None, Some(file)) => (
            Kind::ConsistencyProof,
            spine.prove_extends(&seal_in(file, &spine, store.keys()?.trusted)?)?,
        ),
        (None, None) => {
            (Kind::ConsistencyProof, spine.prove_extends(seal_at(&spine, args.since)?)?)
        }
    };
    let (first, last) = spine.events().into_inner();
    let proof = proof
        .ok_or_else(|| Failure::usage(format!("run {run} has only events {first} to {last}")))?;
    Target { store: &store, run, out: &args.out, json }.write(kind, &proof[..])
}

fn seal_at<'a>(spine: &'a Spine<'_>, seq: Option<u64>) -> Result<&'a Seal, Failure> {
    let seals = || spine.earlier().iter().chain([spine.latest()]);
    seals().find(|seal| Some(seal.seq) == seq).ok_or_else(|| {
        let kept: Vec<_> = seals().map(|seal| seal.seq.to_string()).collect();
        Failure::usage(format!("the run has seals only at these events: {}", kept.join(", ")))
    })
}

fn seal_in(file: &Path, spine: &Spine<'_>, keyring: Keyring) -> Result<Seal, Failure> {
    let demand = Demand { key: keyring.0, ..Demand::default() };
    let signed = intact(demand.verify(file).map_err(Failure::usage)?, &file.display().to_string())?;
    Ok(Seal {
        seq: signed.checkpoint.size.saturating_add(spine.events().start() - 1),
        checkpoint: signed.bytes,
    })
}

fn intact(report: Report, what: &str) -> Result<Signed, Failure> {
    let why = report.failure().map(ToString::to_string).unwrap_or_default();
    report.signed.ok_or_else(|| Failure::failed(format!("{what} does not verify: {why}")))
}

struct Target<'a> {
    store: &'a Store,
    run: RunId,
    out: &'a Path,
    json: bool,
}

impl Target<'_> {
    fn write(&self, kind: Kind, bytes: impl Read) -> Result<(), Failure> {
        let mut output =
            Output::create(self.out, self.store.folder(), kind == Kind::Bundle, self.json)?;
        let report =
            flynn_verify::verify_as(kind, output.copying(bytes), &self.store.keys()?.trusted)
                .map_err(|error| match error.downcast::<LogError>() {
                    Ok(error) => error.into(),
                    Err(error) => output.failure(&error),
                })?;
        let broken = report.failure().map(ToString::to_string);
        let Signed { checkpoint, key, .. } =
            intact(report, &format!("nothing was written: the {kind}"))?;
        output.finish()?;

        let (run, out, events) = (self.run, self.out, checkpoint.size);
        broken.inspect(|why| {
            terminal::tell(&format!("warning: it is intact, but will not verify: {why}"))
        });
        if self.json {
            let out = out.to_string_lossy();
            return json::print_last(
                &json!({"run": run, "kind": kind, "out": out, "events": events, "key": key}),
            );
        }
        terminal::tell(&format!(
            "Wrote a {kind} for run {run}, under a seal over {events} events. To check it:\n  flynn-verify FILE --key {key}"
        ));
        Ok(())
    }
}
