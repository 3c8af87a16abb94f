//! Random runs of file tools and commands, with the user editing between steps. `FLYNN_EDIT_SEEDS` asks for more.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use flynn_fake::{Fake, Protocol, Turn};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::json;

use crate::files::{Files, Found, files};
use crate::scene::{Scene, bash};

const STEPS: usize = 12;
const NAMES: [&str; 7] = ["a", "b.txt", "dir", "with space", "-dash", "日本語", "new\nline"];

struct Players {
    rng: ChaCha8Rng,
    user_edits: bool,
    lines: usize,
    /// The files at each request, and once the user has had their turn.
    seen: Vec<(Files, Files)>,
}

impl Players {
    fn below(&mut self, bound: usize) -> usize {
        self.rng.next_u32() as usize % bound
    }

    fn line(&mut self, who: &str) -> String {
        self.lines += 1;
        format!("{who} {}.\n", self.lines)
    }

    /// Mostly one that exists.
    fn path(&mut self, files: &Files) -> String {
        let known: Vec<_> = files.keys().filter(|path| !path.starts_with("bulk")).collect();
        if !known.is_empty() && self.below(3) > 0 {
            return known[self.below(known.len())].to_str().unwrap().into();
        }
        (0..=self.below(2)).map(|_| NAMES[self.below(NAMES.len())]).collect::<Vec<_>>().join("/")
    }

    fn user(&mut self, root: &Path) {
        let (path, line) = (root.join(self.path(&files(root))), self.line("user"));
        // A link could lead out of the project.
        if path.ancestors().any(Path::is_symlink) {
            return;
        }
        let text = fs::read_to_string(&path).unwrap_or_default();
        let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
        lines.insert(self.below(lines.len() + 1), &line);
        _ = fs::create_dir_all(path.parent().unwrap());
        _ = if self.below(8) == 0 {
            fs::remove_file(path)
        } else {
            fs::write(path, lines.concat())
        };
    }

    fn model(&mut self, files: &Files) -> Turn {
        let (path, other, line) = (self.path(files), self.path(files), self.line("agent"));
        let (a, b) = (format!("'./{path}'"), format!("'./{other}'"));
        let first_line = match files.get(Path::new(&path)) {
            Some(Found::File(_, text)) => text.split_inclusive('\n').next().unwrap_or("none"),
            _ => "none",
        };
        let command = match self.below(11) {
            0 => return Turn::call("write", json!({"path": path, "content": line})),
            1 => {
                return Turn::call(
                    "edit",
                    json!({"path": path, "old_text": first_line, "new_text": line}),
                );
            }
            2 => format!("rm -r {a}"),
            3 | 4 => format!("mv {a} {b}"),
            5 => format!("chmod {} {a}", ["700", "755", "750"][self.below(3)]),
            6 => format!("sed -i '{}s/.*/{}/' {a}", 1 + self.below(9), line.trim()),
            7 => format!("mkdir -p {a}"),
            8 => format!("ln -s b.txt {a}"),
            9 => format!("cat {a} > $TMPDIR/t && cat $TMPDIR/t >> {b} && rm {a}"),
            _ => format!("printf '{line}' >> {a}"),
        };
        bash(&command)
    }
}

fn lines_by(who: &str, files: &Files) -> BTreeSet<String> {
    let texts = files.values().filter_map(|found| match found {
        Found::File(_, text) => Some(text),
        _ => None,
    });
    texts
        .flat_map(|text| text.lines())
        .filter(|line| line.starts_with(who))
        .map(String::from)
        .collect()
}

/// Returns whether the undo met a conflict.
fn play(seed: u64) -> bool {
    let user_edits = !seed.is_multiple_of(4);
    let players = Arc::new(Mutex::new(Players {
        rng: ChaCha8Rng::seed_from_u64(seed),
        user_edits,
        lines: 0,
        seen: Vec::new(),
    }));
    let root = Arc::new(OnceLock::<PathBuf>::new());
    let (shared, project) = (players.clone(), root.clone());
    let fake = Fake::with(move |request| {
        let (mut players, root) = (shared.lock().unwrap(), project.get().unwrap());
        let after_call = files(root);
        // The first snapshot is being taken during the first request.
        if players.user_edits && request.replies() > 0 {
            (0..players.below(3)).for_each(|_| players.user(root));
        }
        let now = files(root);
        let turn =
            if request.replies() == STEPS { Turn::text("Done.") } else { players.model(&now) };
        players.seen.push((after_call, now));
        turn
    });
    let scene = Scene::new(Protocol::Chat, fake);
    root.set(scene.path("")).unwrap();
    for name in ["a", "b.txt", "dir/a", "dir/with space"] {
        scene.write(name, (0..9).map(|_| players.lock().unwrap().line("user")).collect::<String>());
    }
    // Enough files for the tracker to watch them, in place of looking at each.
    (0..seed % 2 * 100).for_each(|number| scene.write(&format!("bulk/{number}"), "bulk"));
    let start = scene.files();

    let ran = scene.goal(&["--json"]).exits(0);
    let (run, seen) = (ran.id(), std::mem::take(&mut players.lock().unwrap().seen));
    let replies: Vec<u64> = ran.ends("model").iter().map(|seq| seq.parse().unwrap()).collect();
    let requests = ran.lines().into_iter().filter(|event| event["action"].get("model").is_some());
    let requests: Vec<u64> = requests.map(|event| event["seq"].as_u64().unwrap()).collect();
    for (step, (after_call, before_next)) in seen.iter().enumerate() {
        // A refused call ends in the step of the reply before it, whose files are the same.
        for (seq, expected) in [(requests[step], after_call), (replies[step], before_next)] {
            let into = format!("../fork-{step}-{seq}");
            scene.run(&["fork", &run, "--at", &seq.to_string(), "--into", &into]).exits(0);
            assert_eq!(&files(&scene.path(&into)), expected, "seed {seed}, event {seq}");
        }
    }

    let end = scene.files();
    let undone = scene.run(&["undo", &run, "--yes", "--json"]);
    let (after, clean) = (scene.files(), undone.json()["conflicts"] == json!([]));
    let lost = &lines_by("user", &end) - &lines_by("user", &after);
    assert_eq!(lost, BTreeSet::new(), "seed {seed}: {}", undone.stdout);
    assert_eq!(undone.json()["failed"], json!([]), "seed {seed}");
    undone.exits(if clean { 0 } else { 1 });
    if !user_edits {
        assert_eq!(after, start, "seed {seed}");
    } else if clean {
        assert_eq!(lines_by("agent", &after), BTreeSet::new(), "seed {seed}");
    }
    if after != end {
        scene.run(&["undo", &run, "--redo", "--yes"]).exits(0);
        assert_eq!(scene.files(), end, "seed {seed}");
    }
    !clean
}

#[test]
fn a_fork_has_exactly_its_step_s_files_and_undo_loses_nothing_of_the_user_s() {
    let seeds = std::env::var("FLYNN_EDIT_SEEDS").map_or(16, |count| count.parse().unwrap());
    let conflicts = (0..seeds).filter(|seed| play(*seed)).count() as u64;
    println!("{conflicts} of {seeds} undos met a conflict");
    assert!(0 < conflicts && conflicts < seeds * 3 / 4, "{conflicts} of {seeds} had a conflict");
}

#[test]
fn a_file_that_undo_leaves_does_not_strand_what_was_moved_out_of_it() {
    let fake = Fake::script([
        bash("cat notes >> log && rm notes"),
        bash("mv plan notes"),
        Turn::text("Done."),
    ]);
    let scene = Scene::new(Protocol::Chat, fake);
    ["notes", "log", "plan"].iter().for_each(|name| scene.write(name, format!("my {name}\n")));
    let run = scene.goal(&["--json"]).exits(0).id();
    scene.write("plan", "my new plan\n");

    let before = lines_by("my", &scene.files());
    scene.run(&["undo", &run, "--yes"]).exits(1);
    assert_eq!(lines_by("my", &scene.files()), before);
}
