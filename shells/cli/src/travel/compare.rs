//! `flynn diff A B`.

use flynn_agent::Store;
use flynn_core::Mission;
use flynn_driver::RunId;
use flynn_replay::{Deed, Timeline};
use serde_json::{Value, json};

use super::{MOST_SHOWN_BYTES, changes_to_show, file_lines, files_json};
use crate::failure::Failure;
use crate::summary::{self, row, rows};
use crate::terminal::{self, one_line};
use crate::{find, json};

const MOST_DEEDS: usize = 30;

struct Side {
    run: RunId,
    mission: Mission,
    deeds: Vec<Deed>,
    timeline: Timeline,
}

impl Side {
    fn read(store: &Store, run: RunId) -> Result<Self, Failure> {
        let records = find::records(store, run)?;
        let timeline = Timeline::of(&records)?;
        Ok(Self {
            run,
            mission: flynn_replay::state_at(&records, u64::MAX),
            deeds: flynn_replay::deeds(&records),
            timeline,
        })
    }

    fn describe(&self, shared: usize) -> String {
        let (status, reason) = summary::ending(&self.mission);
        let mut deeds: Vec<String> = self.deeds[shared..].iter().map(line).collect();
        if deeds.len() > MOST_DEEDS {
            let more = deeds.split_off(MOST_DEEDS).len();
            deeds.push(format!("and {more} more"));
        }
        let (tally, spent) =
            (self.mission.tally(), summary::amount(&self.mission, self.mission.ledger().spent));
        format!("\n\nrun {} is {}: {}", self.run, status.name(), one_line(reason, 200))
            + &row("model", &self.mission.settings().model.id())
            + &row("spent", &format!("{spent}, in {}", summary::counted(tally.turns, "turn")))
            + &rows("then", deeds)
    }

    fn to_json(&self, shared: usize) -> json::Object {
        let deed = |it: &Deed| json!({"seq": it.seq, "kind": it.kind, "subject": it.subject});
        let deeds: Value = self.deeds[shared..].iter().map(deed).collect();
        json::ended(self.run, &self.mission)
            .and([("model", json!(self.mission.settings().model.id())), ("then", deeds)])
    }
}

pub(super) fn compare(store: &Store, [one, other]: [RunId; 2], json: bool) -> Result<(), Failure> {
    let sides = [Side::read(store, one)?, Side::read(store, other)?];
    let shared = flynn_replay::shared_deeds(&sides[0].deeds, &sides[1].deeds);
    let timelines = sides.each_ref().map(|side| &side.timeline);
    let spans = timelines[0].span().zip(timelines[1].span());
    let changes = spans
        .map(|((_, from), (_, to))| changes_to_show(store, [from, to], timelines))
        .transpose()?;
    let diff =
        flynn_tree::preview(store, changes.as_deref().unwrap_or_default(), MOST_SHOWN_BYTES)?;
    if json {
        return json::print_last(&json!({
            "shared": shared,
            "part_at": sides.each_ref().map(|side| side.deeds.get(shared).map(|deed| deed.seq)),
            "runs": sides.each_ref().map(|side| side.to_json(shared)),
            "changes": changes.as_deref().map(files_json),
            "diff": diff,
        }));
    }

    let mut text = match shared.checked_sub(1).map(|last| &sides[0].deeds[last]) {
        _ if sides.iter().all(|side| side.deeds.len() == shared) => {
            "The runs did the same things.".into()
        }
        Some(last) => format!(
            "The runs part after {}:\n{}",
            summary::counted(shared as u64, "shared action"),
            line(last)
        ),
        None => "The runs part at their objectives.".into(),
    };
    text.extend(sides.iter().map(|side| side.describe(shared)));
    text += &match changes.as_deref().map(file_lines) {
        None => "\n\nTheir files cannot be compared: one has no snapshot.".into(),
        Some(lines) if lines.is_empty() => "\n\nTheir files ended the same.".into(),
        Some(lines) => format!(
            "\n\nFrom the files of {one} to those of {other}:{}\n\n{}",
            rows("changes", lines),
            diff.trim_end()
        ),
    };
    terminal::print(&text)
}

fn line(deed: &Deed) -> String {
    format!("{:>5}  {}: {}", deed.seq, one_line(&deed.kind, 80), one_line(&deed.subject, 120))
}
