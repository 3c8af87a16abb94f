use std::collections::BTreeSet;
use std::path::PathBuf;

use fastrand::Rng;
use flynn_tree::{Edit, InMemory, Listing, Node, Omission, changes, omissions, touched};

use crate::model::*;

/// Two related trees. Some have a folder that is near the size at which it is sharded.
pub fn pair(seed: u64) -> (Model, Model) {
    let rng = &mut Rng::with_seed(seed);
    let mut before = random(rng);
    let mut after = mutated(rng, &before, "agent");
    if seed.is_multiple_of(10) {
        for side in [&mut before, &mut after] {
            let names = 0..rng.choice([3, 511, 512, 513, 514, 700]).unwrap();
            side.extend(model(names.map(|n| (format!("wide/{n}"), file([rng.u8(..200) / 199])))));
        }
    }
    (before, after)
}

#[test]
fn they_match_a_comparison_of_every_path() {
    for seed in 0..300 {
        let (store, (before, after)) = (&InMemory::default(), pair(seed));
        let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let expected: Vec<_> = (paths.into_iter())
            .map(|path| (path.clone(), before.get(path).cloned(), after.get(path).cloned()))
            .filter(|(_, before, after)| before != after)
            .collect();
        let found = changes(store, save(store, &before), save(store, &after)).unwrap();
        let side = |node: Option<Node>| node.map(|node| thing(store, &node));
        let found: Vec<_> =
            found.into_iter().map(|it| (it.path, side(it.before), side(it.after))).collect();
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn an_omission_is_one_entry_and_is_listed() {
    let store = &InMemory::default();
    let (large, special) = (Omission::TooLarge, Omission::Special);
    let before = save(store, &model([("a/b/c", file("")), ("z", Thing::Omitted(special.clone()))]));
    let after = [("a/b", Thing::Omitted(large.clone())), ("z", Thing::Omitted(special.clone()))];
    let after = save(store, &model(after));
    for edit in [whole(before, after), whole(after, before)] {
        assert_eq!(touched(store, &[edit]).unwrap(), ["a/b".into()].into());
    }
    assert_eq!(omissions(store, after).unwrap(), [("a/b".into(), large), ("z".into(), special)]);
}

#[test]
fn becoming_private_is_no_change() {
    let store = &InMemory::default();
    let [before, after] = [false, true].map(|private| {
        let mut listing = Listing::default();
        listing.set("a".as_ref(), Some(Node::Link { target: "b".into(), private }));
        listing.save(store).unwrap()
    });
    assert_eq!(changes(store, before, after).unwrap(), []);
}

#[test]
fn only_narrows_an_edit_to_its_paths_and_their_folders() {
    let store = &InMemory::default();
    let from = save(store, &model([("old/a", file("1"))]));
    let to = ["old/a", "old/b", "new/deep/c", "new/d"].map(|path| (path, file("2")));
    let to = save(store, &model(to));
    let only = |paths: &[&str]| {
        let only = Some(paths.iter().map(PathBuf::from).collect());
        touched(store, &[Edit { from, to, only }])
    };
    let expected = ["new", "new/deep", "new/deep/c", "old/a"].map(PathBuf::from);
    assert_eq!(only(&["old/a", "new/deep/c", "none/x", "old/a/x"]).unwrap(), expected.into());
    assert!(only(&["../a"]).is_err() && only(&["/old/a"]).is_err());
}
