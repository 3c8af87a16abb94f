//! Taking the unsafe part out of a change to a config file.

use std::collections::{BTreeMap, BTreeSet};

use crate::git::config::{Config, Name, Setting};
use crate::page::brief;

/// What a config file should hold instead of `now`, and why; `None` if it can stay.
///
/// The settings that are not harmless must be as they were `before`, in the same order, since the
/// last one wins. In a repository that `is_new` they may also be missing.
pub fn mend(
    before: &[u8],
    now: &[u8],
    is_new: bool,
    is_harmless: impl Fn(&Setting) -> bool,
) -> Option<(Vec<u8>, String)> {
    let (Some(old), Some(new)) = (Config::parse(before), Config::parse(now)) else {
        return Some((before.into(), "git config that cannot be checked".into()));
    };
    let (old_harmless, old_others): (Vec<_>, Vec<_>) =
        old.settings().partition(|it| is_harmless(it));
    let (new_harmless, new_others): (Vec<_>, Vec<_>) =
        new.settings().partition(|it| is_harmless(it));
    if old_others == new_others {
        return None;
    }
    let [old_set, new_set] = [old_others, new_others].map(BTreeSet::from_iter);
    if is_new {
        let added: BTreeSet<_> = new_set.difference(&old_set).copied().collect();
        let text = new.without(|it| added.contains(it));
        return (!added.is_empty()).then(|| (text, describe(added.iter())));
    }

    let [old_values, new_values] = [&old_harmless, &new_harmless].map(|it| by_name(it));
    let has_changed = |it: &Setting| old_values.get(&it.name) != new_values.get(&it.name);
    let mut text = old.without(|it| has_changed(it) && !old_set.contains(it));
    for (_, settings) in new_values.iter().filter(|(name, new)| old_values.get(*name) != Some(new))
    {
        settings.iter().for_each(|setting| setting.append_to(&mut text));
    }
    Some((text, describe(old_set.symmetric_difference(&new_set))))
}

fn by_name<'a>(settings: &[&'a Setting]) -> BTreeMap<&'a Name, Vec<&'a Setting>> {
    let mut named = BTreeMap::<_, Vec<_>>::new();
    settings.iter().for_each(|it| named.entry(&it.name).or_default().push(*it));
    named
}

fn describe<'a>(settings: impl Iterator<Item = &'a &'a Setting>) -> String {
    let names = Vec::from_iter(settings.map(|it| it.name.pattern()).collect::<BTreeSet<_>>());
    match names.len() {
        0 => "a change to the order of git's settings".into(),
        _ => format!("a change to {}", brief(&names.join(", "))),
    }
}
