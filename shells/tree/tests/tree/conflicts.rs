//! What merges and what does not, case by case.

use flynn_tree::{Conflict, InMemory, Listing, Node, Omission, merge};

use crate::model::*;

/// Plays each step from one of `history` to the next onto `ours`.
fn play(history: &[Model], ours: &Model) -> (Model, Vec<(String, Conflict)>) {
    let store = &InMemory::default();
    let edits: Vec<_> =
        history.windows(2).map(|it| whole(save(store, &it[0]), save(store, &it[1]))).collect();
    let merged = merge(store, save(store, ours), &edits).unwrap();
    let conflicts =
        merged.conflicts.into_iter().map(|(path, why)| (path.display().to_string(), why));
    (load(store, merged.tree), conflicts.collect())
}

fn at(path: &str, thing: Thing) -> Model {
    model([(path, thing)])
}

fn text(content: impl AsRef<[u8]>) -> Model {
    at("a", file(content))
}

fn moded(content: &str, mode: u32) -> Model {
    at("a", Thing::File(content.into(), mode))
}

#[test]
fn a_conflict_leaves_the_path_as_it_is() {
    let none = Model::new;
    let large = || at("a", Thing::Omitted(Omission::TooLarge));
    let omitted = || Conflict::Omitted(Omission::TooLarge);
    let folder = |mode| at("a", Thing::Folder(mode));
    // Base, ours, theirs.
    let cases = [
        (text("1\n"), text("2\n"), text("3\n"), "a", Conflict::Lines),
        (text("1\n"), text("1\n2\n"), text("1\n3\n"), "a", Conflict::Lines),
        (text("1\n2\n"), text("1\nmine\n2\n"), text(""), "a", Conflict::Lines),
        (text("1\n"), text("1\n2\n"), text("1"), "a", Conflict::Lines),
        (text("\0\n1\n2\n"), text("\0\nx\n2\n"), text("\0\n1\ny\n"), "a", Conflict::Binary),
        (moded("1", 0o644), moded("1", 0o600), moded("2", 0o755), "a", Conflict::Mode),
        (folder(0o755), folder(0o700), folder(0o750), "a", Conflict::Mode),
        (text("1"), text("2"), none(), "a", Conflict::Changed),
        (text("1"), moded("1", 0o755), none(), "a", Conflict::Changed),
        (at("a", link("1")), at("a", link("2")), at("a", link("3")), "a", Conflict::Changed),
        (text("1"), none(), text("2"), "a", Conflict::Removed),
        (none(), text("1"), text("2"), "a", Conflict::Occupied),
        (text("1"), at("a", link("1")), text("2"), "a", Conflict::Kind),
        (text("1"), at("a/mine", file("")), none(), "a", Conflict::Kind),
        (folder(0o755), at("a/mine", file("")), text("1"), "a", Conflict::NotEmpty),
        (folder(0o755), at("a", link("..")), at("a/b", file("")), "a/b", Conflict::Parent),
        (at("a/b", file("")), text("1"), folder(0o755), "a/b", Conflict::Parent),
        (text("1"), large(), none(), "a", omitted()),
        (folder(0o755), large(), at("a/b", file("")), "a/b", omitted()),
    ];
    for (n, (base, ours, theirs, path, why)) in cases.into_iter().enumerate() {
        assert_eq!(play(&[base, theirs], &ours), (ours, vec![(path.into(), why)]), "case {n}");
    }
}

#[test]
fn changes_that_do_not_collide_are_merged() {
    let none = Model::new;
    let deep = || model([("a", Thing::Folder(0o700)), ("a/b/c", file("1"))]);
    let mine = || at("a/mine", file(""));
    // Base, ours, theirs, result.
    let cases = [
        [text(b"1\r\n\xff\r3"), text(b"x\r\n\xff\r3"), text(b"1\r\n\xfe"), text(b"x\r\n\xfe")],
        [text("1\nagent\n"), text("1\nagent\nuser\n"), text("1\n"), text("1\nuser\n")],
        [text("1\n2\n3\n"), text("x\n2\ny\n"), text("x\n2\n3\n"), text("x\n2\ny\n")],
        [moded("\0", 0o644), moded("\0", 0o755), moded("\0\0", 0o644), moded("\0\0", 0o755)],
        [moded("1", 0o644), moded("22", 0o644), moded("1", 0o755), moded("22", 0o755)],
        [at("a/b", file("")), model([("a/b", file("")), ("a/mine", file(""))]), none(), mine()],
        [at("a", Thing::Folder(0o700)), none(), deep(), deep()],
        [deep(), none(), none(), none()],
    ];
    for (n, [base, ours, theirs, result]) in cases.into_iter().enumerate() {
        assert_eq!(play(&[base, theirs], &ours), (result, vec![]), "case {n}");
    }
}

#[test]
fn later_edits_pass_a_conflict_by() {
    let history = ["1\n2\n3\n", "x\n2\n3\n", "x\n2\ny\n", "x\nz\ny\n"].map(text);
    let conflicts = vec![("a".into(), Conflict::Lines)];
    assert_eq!(play(&history, &text("1\n2\nmine\n")), (text("x\n2\nmine\n"), conflicts));

    let conflicts = vec![("a".into(), Conflict::Removed), ("a/b".into(), Conflict::Parent)];
    assert_eq!(play(&[text("1"), at("a/b", file(""))], &Model::new()), (Model::new(), conflicts));
}

#[test]
fn a_parent_made_for_a_passing_file_goes_with_it() {
    let history = [at("a", FOLDER), at("a/b", file("")), at("a", FOLDER)];
    assert_eq!(play(&history, &Model::new()), (Model::new(), vec![]));
}

#[test]
fn what_either_side_made_private_stays_so() {
    let store = &InMemory::default();
    let tree = |target: &str, private| {
        let mut listing = Listing::default();
        listing.set("a".as_ref(), Some(Node::Link { target: target.into(), private }));
        listing.save(store).unwrap()
    };
    for (base, ours, theirs) in [(true, false, true), (false, true, false)] {
        let merged = merge(store, tree("1", ours), &[whole(tree("1", base), tree("2", theirs))]);
        assert_eq!(merged.unwrap().tree, tree("2", true));
    }
}
