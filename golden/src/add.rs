//! Making a golden of a run.

use std::path::PathBuf;

use flynn_agent::Config;
use flynn_core::{Assessment, Capability, Event, Outcome, Place, Record, Rules, Settings};
use flynn_driver::{Log, RunId};
use flynn_replay::Timeline;

use crate::files::{self, Keep, Trees};
use crate::fixture::{Step, VERSION};
use crate::places::{self, PROJECT, TEMP};
use crate::play::play;
use crate::scrub::{Paths, Scrubber};
use crate::secrets::Secrets;
use crate::terms::{Model, Terms};
use crate::transcript::transcript;
use crate::{Error, Fixture, Goldens, record};

const MOST_NAME_BYTES: usize = 64;
const NAME_WORDS: usize = 6;

/// How to add a run.
#[derive(Clone, Debug, Default)]
pub struct Adding {
    /// By default, the first words of its goal.
    pub name: Option<String>,
    /// How its files are kept.
    pub keep: Keep,
    /// Whether a golden of that name may be replaced.
    pub replace: bool,
}

/// A new golden.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Added {
    /// Its name.
    pub name: String,
    /// Its recording and its transcript.
    pub paths: [PathBuf; 2],
    /// Whether it has the run's files, which the live modes need.
    pub has_files: bool,
    /// The commit that those start from.
    pub commit: Option<String>,
    /// The settings in which it differs from today's config, and which will win over that.
    pub flags: String,
    /// The places where a secret was taken out.
    pub secrets_removed: usize,
    /// Whether today's rules decide it otherwise than it went. The transcript has today's.
    pub differs: bool,
}

impl Goldens {
    /// Records a run that has stopped. Machine paths, times, outputs and secrets stay out.
    pub fn add(&self, log: &dyn Log, run: RunId, adding: &Adding) -> Result<Added, Error> {
        let records = stopped_run(log, run)?;
        let trees =
            Trees::of(log, &records, Some(&self.folder.0))?.filter(|_| adding.keep != Keep::None);
        let scrubber = scrubber(&records, log)?;
        let mut fixture = self.fixture(&records, &scrubber)?;
        let name = adding.name.clone().unwrap_or_else(|| name_for(&fixture.goal));
        check_name(&name)?;
        let entry = self.folder.entry(&name);
        if let Some(taken) = [&entry.fixture, &entry.transcript].into_iter().find(|it| it.exists())
            && !adding.replace
        {
            return Err(Error::Invalid(format!(
                "{} is there already; give another --name, or --replace it",
                taken.display()
            )));
        }

        let played = play(self, &fixture)?;
        if let Some(what) = played.missing {
            return Err(Error::Invalid(format!(
                "under today's rules, run {run} needs {what}, which it never had; run it again"
            )));
        }
        fixture.files = (trees.as_ref())
            .map(|trees| files::record(self, trees, run, adding.keep, &scrubber))
            .transpose()?;
        entry.set_fixture(&fixture)?;
        entry.set_transcript(&transcript(&played.records))?;
        if self.folder.wording()?.is_none() {
            self.folder.set_wording(&self.wording()?)?;
        }
        Ok(Added {
            name,
            paths: [entry.fixture, entry.transcript],
            flags: fixture.flags.to_string(),
            has_files: fixture.files.is_some(),
            commit: fixture.files.and_then(|files| files.commit),
            secrets_removed: scrubber.removed(),
            differs: !kinds(&records).eq(kinds(&played.records)),
        })
    }

    /// All but the files.
    pub(crate) fn fixture(
        &self,
        records: &[Record],
        scrubber: &Scrubber,
    ) -> Result<Fixture, Error> {
        let first = flynn_replay::state_at(records, 1);
        let (mut settings, model) = (Settings::clone(first.settings()), &first.settings().model);
        let Rules { allow, ask, deny, approved } = &mut settings.rules;
        for rule in [allow, ask, deny, approved].into_iter().flat_map(|list| &mut list.0) {
            *rule = rule.with_path(|path| scrubber.text(path));
        }
        settings.place.workspace = PROJECT.into();
        let under = |config: &Config| Ok::<_, Error>(self.rehearse(config, model)?.settings);
        let (usual, today) = (under(&Config::default())?, under(self.agent.config())?);
        let flags = Terms::between(&today, &settings);
        let mut fixture = Fixture {
            version: VERSION,
            goal: first.objective().into(),
            extra_folders: extra_folders(records).len().try_into().unwrap_or(u8::MAX),
            model: Model::of(model),
            config: Terms::between(
                &usual,
                &under(self.personal.as_ref().unwrap_or(self.agent.config()))?,
            )
            .without(&flags),
            flags,
            steps: record::steps(records),
            files: None,
        };
        fixture.rewrite(&|text| scrubber.text(text));
        self.leave_calls_to_their_tools(&mut fixture)?;
        Ok(fixture)
    }

    /// Drops what a call says of itself wherever a tool can say the same on any machine, so that a
    /// change to the tool shows.
    fn leave_calls_to_their_tools(&self, fixture: &mut Fixture) -> Result<(), Error> {
        let rehearsal = self.rehearse(&Config::default(), &fixture.model.spec())?;
        let is_own = |need: &Capability| match need {
            Capability::Read(path) | Capability::Write(path) => {
                [PROJECT, TEMP].iter().any(|root| path.starts_with(root))
            }
            _ => true,
        };
        for step in &mut fixture.steps {
            let Step::Reply(reply) = step else { continue };
            for call in &mut reply.calls {
                match rehearsal.assess(&call.tool_use()) {
                    Assessment::Invalid(_) => (call.invalid, call.reaches) = (None, None),
                    Assessment::Valid(today) => {
                        call.reaches.take_if(|it| {
                            (&it.needs, &it.requests) == (&today.needs, &today.requests)
                                && it.needs.iter().chain(&it.requests).all(is_own)
                        });
                    }
                }
            }
        }
        Ok(())
    }
}

/// Without what was done to its files once it had stopped, such as an undo to tidy up.
pub(crate) fn stopped_run(log: &dyn Log, run: RunId) -> Result<Vec<Record>, Error> {
    let mut records = Vec::new();
    flynn_driver::read(log, run, |record| records.push(record))?;
    while records.pop_if(|last| matches!(last.event, Event::FilesRestored(_))).is_some() {}
    match records.last().map(|last| &last.event) {
        Some(Event::OutcomeRecorded(_)) => Ok(records),
        _ => Err(Error::Invalid(format!("run {run} has not stopped; wait for it, or resume it"))),
    }
}

pub(crate) fn scrubber(records: &[Record], log: &dyn Log) -> Result<Scrubber, Error> {
    let places: Vec<Place> = records
        .iter()
        .filter_map(|record| match &record.event {
            Event::RunForked(fork) => Some(fork.place.clone()),
            event => event.settings().map(|settings| settings.place.clone()),
        })
        .collect();
    let mut secrets = Secrets::new(&Vec::from_iter(places.iter().flat_map(|it| &it.pass_env)))?;
    for record in records {
        match &record.event {
            Event::DispatchEnd { outcome: Outcome::Tool(output), .. } => {
                secrets.learn_output(output.result.text.as_bytes());
            }
            Event::DispatchEnd { outcome: Outcome::Check(report), .. } => {
                secrets.learn_output(report.output.as_bytes());
            }
            _ => {}
        }
    }
    if let Some(archive) = log.archive() {
        let timeline = Timeline::of(records)?;
        files::private_contents(archive, &timeline, |it| secrets.learn_file(it))?;
        if let Some(mut forget) = secrets.forgetting_words() {
            files::public_contents(archive, &timeline, &mut forget)?;
        }
    }
    Scrubber::new(Paths::new(places::stand_ins(&places, &extra_folders(records)))?, secrets)
}

fn extra_folders(records: &[Record]) -> Vec<String> {
    let mut folders = Vec::new();
    for Settings { grant, place, .. } in
        records.iter().filter_map(|it| Some(&**it.event.settings()?))
    {
        for granted in &grant.0 {
            if let Capability::Write(path) = granted
                && ![&place.workspace, &place.temp].contains(&path)
                && !folders.contains(path)
            {
                folders.push(path.clone());
            }
        }
    }
    folders
}

fn kinds(records: &[Record]) -> impl Iterator<Item = &'static str> {
    let is_merge =
        |it: &Event| matches!(it, Event::FilesRestored(it) if !it.purpose.is_in_own_folder());
    let events = records.iter().map(|record| &record.event);
    events.filter(move |it| !record::is_passed_over(it) && !is_merge(it)).map(Event::name)
}

fn name_for(goal: &str) -> String {
    let words = goal.split(|letter: char| !letter.is_alphanumeric()).filter(|it| !it.is_empty());
    let name = words.take(NAME_WORDS).collect::<Vec<_>>().join("-").to_lowercase();
    name[..name.floor_char_boundary(MOST_NAME_BYTES)].into()
}

fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    if is_plain && name.starts_with(char::is_alphanumeric) && name.len() <= MOST_NAME_BYTES {
        return Ok(());
    }
    Err(Error::Invalid(
        "give a --name of up to 64 letters, digits, `-`, `_` or `.`, starting with a letter or digit".into(),
    ))
}
