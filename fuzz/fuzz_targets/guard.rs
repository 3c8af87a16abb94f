//! Any git config, well formed or damaged, written under the guard.

#![no_main]

use std::fs;

use arbitrary::{Arbitrary, Unstructured};
use flynn_fuzz::{Damage, any, pick};
use flynn_workspace::Guard;

const OWN: &str = "[core]\n\tbare = false\n[alias]\n\town = status\n";

const PIECES: &[&str] = &[
    "\n",
    "\r\n",
    " ",
    "\\",
    "\\\n",
    "\"",
    "#",
    "]",
    "[core]",
    "[user]\n",
    "[remote \"a\"]\n",
    "[remote.a]",
    "[include]\n",
    "name = x\n",
    "url = ../a\n",
    "url = a@b:c\n",
    "url = ext::x\n",
    "path = config\n",
    "pager = x\n",
    "bare\n",
    "worktree = ..\n",
];

#[derive(Arbitrary, Debug)]
struct Edit {
    #[arbitrary(with = text)]
    own: String,
    #[arbitrary(with = text)]
    added: String,
    damage: Vec<Damage>,
}

fn text(u: &mut Unstructured<'_>) -> arbitrary::Result<String> {
    Ok((0..any::<u8>(u) % 16).map(|_| pick(u, PIECES).to_string()).collect())
}

libfuzzer_sys::fuzz_target!(|edit: Edit| {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    let (config, own) = (root.join(".git/config"), format!("{OWN}{}", edit.own));
    fs::create_dir(root.join(".git")).unwrap();
    fs::write(&config, &own).unwrap();
    let mut guard = Guard::new(&root, None);
    guard.arm().unwrap();

    fs::write(&config, Damage::text(own + &edit.added, &edit.damage)).unwrap();
    let reverted = guard.review(&[]).unwrap();
    // A second report would mean that the mended text was itself unsafe.
    assert!(reverted.len() <= 1, "{reverted:?}");
    assert!(reverted.iter().all(|it| !it.to_string().contains(char::is_control)));
    assert!(fs::read_to_string(config).unwrap().to_lowercase().contains("own"));
});
