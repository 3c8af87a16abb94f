//! What a run did that no snapshot can take back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use flynn_core::{Access, Action, Assessment, Capability, Event, Mission, Outcome, Record};

use crate::own;

/// One line for each kind of thing that the run did after event `to`, outside its workspace.
pub fn beyond_files(records: &[Record], to: u64) -> Vec<String> {
    let to = to.max((records.len() - own(records).len()) as u64);
    let (mut mission, mut found) = (Mission::default(), Found::default());
    for record in records {
        if record.seq > to {
            found.note(&mission, &record.event);
        }
        mission.apply(record);
    }

    let files = found.files.iter().map(|path| format!("the change to {path}"));
    let folders = found.folders.iter().map(|path| format!("whatever commands changed in {path}"));
    let tools =
        found.tools.iter().map(|(name, count)| format!("calls to the tool {name} ({count})"));
    let requests = found
        .requests
        .iter()
        .map(|(model, count)| format!("requests sent to {model} ({count}), and their cost"));
    files.chain(folders).chain(tools).chain(requests).collect()
}

#[derive(Default)]
struct Found {
    files: BTreeSet<String>,
    folders: BTreeSet<String>,
    /// Those that change something and name no path, so that their effects are their own.
    tools: BTreeMap<String, u64>,
    requests: BTreeMap<String, u64>,
}

impl Found {
    fn note(&mut self, mission: &Mission, event: &Event) {
        let settings = mission.settings();
        let place = &settings.place;
        let is_outside = |path: &&str| {
            ![&place.workspace, &place.temp].iter().any(|it| Path::new(path).starts_with(it))
        };
        match event {
            Event::DispatchStart { action: Action::Model(_), .. } => {
                *self.requests.entry(settings.model.id()).or_default() += 1;
            }
            Event::DispatchStart { access: Access::Execute, .. } => {
                let writable = settings.grant.0.iter().filter_map(|granted| match granted {
                    Capability::Write(path) => Some(path.as_str()),
                    _ => None,
                });
                self.folders.extend(writable.filter(is_outside).map(String::from));
            }
            Event::DispatchStart {
                action: Action::Tool { index }, access: Access::Write, ..
            } => {
                if let Some((call, Assessment::Valid(intent))) = mission.tool_call(*index)
                    && !intent.needs.iter().any(|need| matches!(need, Capability::Write(_)))
                {
                    *self.tools.entry(call.name.clone()).or_default() += 1;
                }
            }
            Event::DispatchEnd { outcome: Outcome::Tool(output), .. } => {
                self.files.extend(output.changed().filter(is_outside).map(String::from));
            }
            _ => {}
        }
    }
}
