//! A folder as a map of paths, in a store and on disk. flynn-workspace's tests use it too.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use flynn_tree::{Deposit, Edit, Listing, Node, ObjectId, Omission};

#[derive(Clone, Debug, PartialEq)]
pub enum Thing {
    File(Vec<u8>, u32),
    Link(Vec<u8>),
    Folder(u32),
    Omitted(Omission),
}

pub type Model = BTreeMap<PathBuf, Thing>;

pub const FOLDER: Thing = Thing::Folder(0o755);

pub fn file(content: impl AsRef<[u8]>) -> Thing {
    Thing::File(content.as_ref().into(), 0o644)
}

pub fn link(target: &str) -> Thing {
    Thing::Link(target.into())
}

/// The folders above each path are filled in.
pub fn model<P: AsRef<Path>>(things: impl IntoIterator<Item = (P, Thing)>) -> Model {
    let mut model = Model::new();
    for (path, thing) in things {
        for parent in path.as_ref().ancestors().skip(1).filter(|it| *it != Path::new("")) {
            model.entry(parent.into()).or_insert(FOLDER);
        }
        model.insert(path.as_ref().into(), thing);
    }
    model
}

pub fn whole(from: ObjectId, to: ObjectId) -> Edit {
    Edit { from, to, only: None }
}

pub fn save(store: &dyn Deposit, model: &Model) -> ObjectId {
    let mut listings = BTreeMap::<&Path, Listing>::new();
    for (path, thing) in model.iter().rev() {
        let node = match thing.clone() {
            Thing::File(bytes, mode) => {
                let content = store.add(&bytes).unwrap();
                Node::File { content, size: bytes.len() as u64, mode, private: false }
            }
            Thing::Link(target) => Node::Link { target, private: false },
            Thing::Folder(mode) => {
                let listing = listings.remove(&**path).unwrap_or_default().save(store).unwrap();
                Node::Folder { listing, mode }
            }
            Thing::Omitted(why) => Node::Omitted(why),
        };
        let holder = listings.entry(path.parent().unwrap()).or_default();
        holder.set(path.file_name().unwrap(), Some(node));
    }
    listings.remove(Path::new("")).unwrap_or_default().save(store).unwrap()
}

pub fn load(store: &dyn Deposit, tree: ObjectId) -> Model {
    let mut model = Model::new();
    let mut pending = vec![(PathBuf::new(), tree)];
    while let Some((folder, id)) = pending.pop() {
        for (name, node) in Listing::load(store, id).unwrap().iter() {
            pending.extend(node.listing().map(|listing| (folder.join(name), listing)));
            model.insert(folder.join(name), thing(store, node));
        }
    }
    model
}

pub fn thing(store: &dyn Deposit, node: &Node) -> Thing {
    match node.clone() {
        Node::File { content, mode, size, .. } => {
            let bytes = store.get(content).unwrap();
            assert_eq!(bytes.len() as u64, size);
            Thing::File(bytes, mode)
        }
        Node::Link { target, .. } => Thing::Link(target),
        Node::Folder { mode, .. } => Thing::Folder(mode),
        Node::Omitted(why) => Thing::Omitted(why),
    }
}

pub fn write_disk(root: &Path, model: &Model) {
    for (path, thing) in model {
        match thing {
            Thing::File(bytes, _) => fs::write(root.join(path), bytes).unwrap(),
            Thing::Link(target) => symlink(OsStr::from_bytes(target), root.join(path)).unwrap(),
            Thing::Folder(_) => fs::create_dir(root.join(path)).unwrap(),
            Thing::Omitted(_) => {}
        }
    }
    for (path, thing) in model.iter().rev() {
        if let Thing::File(_, mode) | Thing::Folder(mode) = thing {
            fs::set_permissions(root.join(path), Permissions::from_mode(*mode)).unwrap();
        }
    }
}

pub fn read_disk(root: &Path) -> Model {
    let mut model = Model::new();
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let mode = metadata.permissions().mode() & 0o7777;
            let thing = if metadata.is_dir() {
                pending.push(path.clone());
                Thing::Folder(mode)
            } else if metadata.is_symlink() {
                Thing::Link(fs::read_link(&path).unwrap().into_os_string().into_vec())
            } else {
                Thing::File(fs::read(&path).unwrap(), mode)
            };
            model.insert(path.strip_prefix(root).unwrap().into(), thing);
        }
    }
    model
}

/// Few, so that changes collide. Only Linux is sure to take a name that is not UTF-8.
const NAMES: [&[u8]; 6] = [
    b"a",
    b"a.b",
    b"a b ",
    b"-\"q\\\t\n",
    "\u{732b}".as_bytes(),
    if cfg!(target_os = "linux") { b"\xff\x01" } else { b"\x01" },
];

/// A line that is written only once, and starts with its author.
fn line(rng: &mut Rng, author: &str) -> Vec<u8> {
    let ending: &[u8] = rng.choice([&b"\n"[..], b"\n", b"\r\n", b"\xfe\n"]).unwrap();
    [format!("{author} {}", rng.u64(..)).as_bytes(), ending].concat()
}

pub fn random(rng: &mut Rng) -> Model {
    let mut model = Model::new();
    (0..rng.usize(..30)).for_each(|_| mutate(rng, &mut model, "base"));
    model
}

/// One change of any kind.
pub fn mutate(rng: &mut Rng, model: &mut Model, author: &str) {
    let chosen = rng.choice(model.keys()).cloned().unwrap_or_default();
    match (rng.u8(..10), model.get_mut(&chosen)) {
        (0..5, Some(Thing::File(bytes, _))) => {
            let mut lines: Vec<_> = bytes.split_inclusive(|&b| b == b'\n').map(Vec::from).collect();
            let start = rng.usize(..=lines.len());
            let end = lines.len().min(start + rng.usize(..2));
            lines.splice(start..end, (0..rng.usize(..3)).map(|_| line(rng, author)));
            *bytes = lines.concat();
        }
        (5, Some(Thing::File(_, mode))) => *mode = rng.choice([0o644, 0o755, 0o400]).unwrap(),
        (5, Some(Thing::Folder(mode))) => *mode = rng.choice([0o755, 0o700, 0o555]).unwrap(),
        (6, Some(_)) => model.retain(|path, _| !path.starts_with(&chosen)),
        (_, found) => {
            let is_folder = matches!(found, None | Some(Thing::Folder(_)));
            let folder = if is_folder { &chosen } else { chosen.parent().unwrap() };
            let path = folder.join(OsStr::from_bytes(rng.choice(NAMES).unwrap()));
            let thing = match rng.u8(..10) {
                0..4 => FOLDER,
                4 => link(&format!("{author} {}", rng.u64(..))),
                5 => file([&b"\0\n"[..], &line(rng, author)].concat()),
                _ => file((0..rng.usize(..16)).flat_map(|_| line(rng, author)).collect::<Vec<_>>()),
            };
            model.retain(|other, _| !other.starts_with(&path));
            model.insert(path, thing);
        }
    }
}

pub fn mutated(rng: &mut Rng, model: &Model, author: &str) -> Model {
    let mut model = model.clone();
    (0..rng.usize(1..6)).for_each(|_| mutate(rng, &mut model, author));
    model
}

/// Runs the agent and the user by turns on `model`. Returns the edits that undo the agent's part.
pub fn interleave(rng: &mut Rng, store: &dyn Deposit, model: &mut Model) -> Vec<Edit> {
    let mut undo = Vec::new();
    for _ in 0..rng.usize(1..6) {
        let before = save(store, model);
        *model = mutated(rng, model, "agent");
        undo.insert(0, whole(save(store, model), before));
        if rng.bool() {
            *model = mutated(rng, model, "user");
        }
    }
    undo
}
