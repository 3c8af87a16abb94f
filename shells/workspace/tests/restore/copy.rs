use fastrand::Rng;
use flynn_tree::{Deposit, Error, InMemory, Listing, Node, ObjectId, Omission};
use flynn_workspace::checkout;

use crate::model::*;
use crate::scratch::{Scratch, unprivileged};

#[test]
fn a_checkout_is_exactly_the_tree() {
    unprivileged(|| {
        for seed in 0..60 {
            let (store, rng) = (&InMemory::default(), &mut Rng::with_seed(seed));
            let mut things = random(rng);
            let wide = 0..if seed == 0 { 600 } else { 2 };
            things.extend(model(wide.map(|n| (format!("w/{n}"), Thing::File(vec![1], 0o4766)))));
            things.insert("w".into(), Thing::Folder(0o1577));
            let Scratch { root, .. } = &Scratch::with(&Model::new());
            assert_eq!(checkout(store, save(store, &things), root).unwrap(), []);
            assert_eq!(read_disk(root), things, "seed {seed}");
        }
    });
}

#[test]
fn a_checkout_lists_what_is_omitted_and_never_writes_a_git_folder() {
    let store = &InMemory::default();
    let things = [("a/b", Thing::Omitted(Omission::TooLarge)), (".git/hooks/x", file(""))];
    let Scratch { root, .. } = &Scratch::with(&Model::new());
    let omitted = checkout(store, save(store, &model(things)), root).unwrap();
    let git = Omission::Git { head: String::new() };
    assert_eq!(omitted, [(".git".into(), git), ("a/b".into(), Omission::TooLarge)]);
    assert_eq!(read_disk(root), model([("a", FOLDER)]));
}

#[test]
fn a_checkout_needs_an_empty_folder_and_every_object() {
    let store = &InMemory::default();
    let Scratch { root, other, .. } = &Scratch::with(&model([("mine", file(""))]));
    let mut listing = Listing::default();
    let content = ObjectId::of(b"1");
    listing.set("a".as_ref(), Some(Node::File { content, size: 1, mode: 0o644, private: false }));
    let tree = listing.save(store).unwrap();
    assert!(matches!(checkout(store, tree, other), Err(Error::Missing(_))));
    store.add(b"1").unwrap();
    assert!(checkout(store, tree, root).unwrap_err().to_string().ends_with("it is not empty"));
}
