use std::collections::BTreeSet;
use std::path::PathBuf;

use fastrand::Rng;
use flynn_tree::{Edit, InMemory, Merged, Omission, merge, touched};

use crate::changes::pair;
use crate::model::*;

#[test]
fn an_edit_played_on_its_own_start_gives_its_end_and_again_changes_nothing() {
    for seed in 0..200 {
        let (store, (before, after)) = (&InMemory::default(), pair(seed));
        let (from, to) = (save(store, &before), save(store, &after));
        let only = Some(touched(store, &[whole(from, to)]).unwrap().into_iter().collect());
        let clean = Merged { tree: to, conflicts: vec![], uncovered: vec![] };
        assert_eq!(merge(store, from, &[whole(from, to)]).unwrap(), clean, "seed {seed}");
        assert_eq!(merge(store, from, &[Edit { from, to, only }]).unwrap(), clean, "seed {seed}");
        assert_eq!(merge(store, to, &[whole(from, to)]).unwrap(), clean, "seed {seed}");
    }
}

/// Each line and link target by this author, with its path.
fn written_by(author: &str, model: &Model) -> BTreeSet<(PathBuf, Vec<u8>)> {
    let mut written = BTreeSet::new();
    for (path, thing) in model {
        if let Thing::File(bytes, _) | Thing::Link(bytes) = thing {
            let lines = bytes.split_inclusive(|&byte| byte == b'\n');
            let own = lines.filter(|line| line.starts_with(author.as_bytes()));
            written.extend(own.map(|line| (path.clone(), line.into())));
        }
    }
    written
}

#[test]
fn undo_keeps_all_that_the_user_wrote_and_takes_back_all_else_or_says_so() {
    let (mut clean, mut conflicted) = (0, 0);
    for seed in 0..1000 {
        let (store, rng) = (&InMemory::default(), &mut Rng::with_seed(seed));
        let mut now = random(rng);
        let undo = interleave(rng, store, &mut now);
        let merged = merge(store, save(store, &now), &undo).unwrap();
        let undone = load(store, merged.tree);
        assert_eq!(save(store, &undone), merged.tree, "seed {seed}");
        assert!(written_by("user", &now).is_subset(&written_by("user", &undone)), "seed {seed}");
        assert!(written_by("base", &now).is_subset(&written_by("base", &undone)), "seed {seed}");
        for (path, _) in written_by("agent", &undone) {
            assert!(merged.conflicts.iter().any(|(it, _)| *it == path), "seed {seed}: {path:?}");
        }
        *if merged.conflicts.is_empty() { &mut clean } else { &mut conflicted } += 1;
    }
    assert!(clean > 200 && conflicted > 200, "{clean} clean, {conflicted} with conflicts");
}

#[test]
fn what_snapshots_omit_is_reported_once_and_left_alone() {
    let store = &InMemory::default();
    let git = |head: &str| Thing::Omitted(Omission::Git { head: head.into() });
    let large = || Thing::Omitted(Omission::TooLarge);
    let [a, b, c] = [
        model([(".git", git("1")), ("data", file("small"))]),
        model([(".git", git("2")), ("data", file("small")), ("passing", large())]),
        model([(".git", git("3")), ("data", large())]),
    ]
    .map(|it| save(store, &it));
    let write = Edit { from: c, to: c, only: Some(vec![".git/config".into()]) };
    let merged = merge(store, c, &[write.clone(), write, whole(c, b), whole(b, a)]).unwrap();
    assert_eq!((merged.tree, merged.conflicts), (c, vec![]));
    let side = |node: &Option<_>| thing(store, node.as_ref().unwrap());
    let uncovered: Vec<_> = (merged.uncovered.iter())
        .map(|it| (it.path.to_str().unwrap(), side(&it.before), side(&it.after)))
        .collect();
    let expected = [
        (".git", git("3"), git("1")),
        (".git/config", git("3"), git("3")),
        ("data", large(), file("small")),
    ];
    assert_eq!(uncovered, expected);
}
