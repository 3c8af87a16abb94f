//! Rewrites among other processes and threads. The processes are this binary, running [`child`].

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io, thread};

use flynn_tree::{Archive, Objects};

use crate::trees::*;
use crate::*;

/// A child, which is killed if the test fails.
struct Process(Child);

impl Process {
    /// Runs the shell commands `setup`, and then [`child`] in `role` for one run, until it is ready.
    fn start(folder: &Path, setup: &str, role: &str, run: RunId) -> Self {
        let script = format!("{setup}\nexec \"$0\" --exact processes::child --ignored --nocapture");
        let mut command = command("sh");
        command.args(["-c", &script]).arg(env::current_exe().unwrap());
        command.env("FOLDER", folder).env("ROLE", role).env("RUN", run.to_string());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("ready")));
        Self(child)
    }

    /// Tells it to stop, and expects it to have found nothing wrong.
    fn finish(mut self) {
        drop(self.0.stdin.take());
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "the other tests start it"]
fn child() {
    static STOP: AtomicBool = AtomicBool::new(false);
    let Ok(role) = env::var("ROLE") else { return };
    let folder = PathBuf::from(env::var_os("FOLDER").unwrap());
    let (mut store, run) = (Store::open(&folder).unwrap(), id(&env::var("RUN").unwrap()));
    let stopper = thread::spawn(|| {
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        STOP.store(true, Ordering::Relaxed);
    });
    if role == "stall" {
        deposit(&store, |deposit| {
            deposit.add(&noise(1, 3 << 20)).unwrap();
            let _held = store.try_lock("/").unwrap();
            println!("ready");
            thread::sleep(Duration::from_secs(60));
        });
    }
    println!("ready");
    let steps = (0..).take_while(|step| *step == 0 || !STOP.load(Ordering::Relaxed));
    match role.as_str() {
        "append" => append(&store, run, steps),
        "erase" => steps.for_each(|_| store.erase(run).unwrap()),
        "collect" => steps.for_each(|_| store.collect(&[]).unwrap()),
        "keep" => keep_what_was_garbage(&store, run, steps),
        "open" => {
            for after in steps {
                drop(store);
                store = Store::open(&folder).unwrap();
                store.append(batch(run, "/", after, 1)).unwrap();
            }
        }
        "sleep" => {
            stopper.join().unwrap();
            assert!(store.summary(run).unwrap().unwrap().erased);
        }
        "run out" => {
            assert!(matches!(store.erase(run), Err(LogError::Storage(_))));
            assert_eq!(data_folders(&folder), ["data-1"]);
            assert_eq!(store.entries(run, 1, 9).unwrap(), [entry(1)]);
        }
        _ => unreachable!(),
    }
}

/// A lost commit makes the next one conflict, or is missed at the end.
fn append(store: &Store, run: RunId, steps: impl Iterator<Item = u64>) {
    let count = steps.map(|after| store.append(batch(run, "/", after, 1)).unwrap()).count();
    let expected: Vec<_> = (1..=count as u64).map(entry).collect();
    assert!(store.entries(run, 1, usize::MAX).unwrap() == expected);
}

/// Each tree needs an object that a rewrite would drop until the tree is pinned.
fn keep_what_was_garbage(store: &Store, run: RunId, steps: impl Iterator<Item = u64>) {
    let _lease = store.lease(run).unwrap();
    let base = u64::from_str_radix(&run.to_string(), 16).unwrap() << 32;
    let mut trees = Vec::new();
    for seed in steps.map(|step| base + step) {
        deposit(store, |deposit| _ = deposit.add(&file(seed)).unwrap());
        let mut work = |deposit: &dyn flynn_tree::Deposit| {
            let tree = add_tree(deposit, &[0, seed])?;
            thread::sleep(Duration::from_millis(3));
            trees.push(tree);
            Ok(vec![tree])
        };
        store.keep(&run.to_string(), &mut work).unwrap();
    }
    assert!(trees.len() > 1 && trees.into_iter().all(|tree| is_whole(store, tree)));
}

fn seq(store: &Store, run: RunId) -> u64 {
    store.summary(run).unwrap().map_or(0, |summary| summary.seq)
}

#[test]
fn writers_lose_no_commit_to_erasers() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path()).unwrap();
    (1..=2).for_each(|number| store.append(batch(run(number), "/", 0, 1)).unwrap());
    let others = [("sleep", 1), ("erase", 2), ("append", 3), ("append", 4), ("open", 5)]
        .map(|(role, number)| Process::start(dir.path(), "", role, run(number)));
    thread::scope(|scope| {
        let eraser = scope.spawn(|| (0..25).for_each(|_| store.erase(run(1)).unwrap()));
        append(&store, run(6), (0..).take_while(|_| !eraser.is_finished()));
    });
    others.into_iter().for_each(Process::finish);
    assert!((3..=6).all(|number| seq(&store, run(number)) > 1));
    assert!((1..=2).all(|number| store.summary(run(number)).unwrap().unwrap().erased));
    assert_eq!(data_folders(dir.path()).len(), 1);
}

#[test]
fn a_killed_eraser_leaves_a_whole_store() {
    let dir = tempfile::tempdir().unwrap();
    let (mut store, blob) = (Store::open(dir.path()).unwrap(), noise(1, 20_000));
    let kept = with_blob(batch(run(0), "/", 0, 50), 1, &blob);
    store.append(kept.clone()).unwrap();
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let (mut outcomes, mut leftovers) = ([0; 2], 0);
    for round in 1.. {
        let mut victim = batch(run(round), "/", 0, 3);
        let secret = format!("secret {round}.").into_bytes();
        victim.entries[1].body = secret.clone();
        store.append(victim.clone()).unwrap();
        let eraser = Process::start(dir.path(), "", "erase", run(round));
        // The range widens, so that a slow machine sees both outcomes too.
        thread::sleep(Duration::from_micros(rng.next_u64() % (4_000 + 300 * round)));
        drop(eraser);
        leftovers += data_folders(dir.path()).len() - 1;

        // First as a process that had the store open all along, then as a new one.
        store.append(batch(run(0), "/", 49 + round, 1)).unwrap();
        drop(store);
        store = Store::open(dir.path()).unwrap();
        assert_eq!(data_folders(dir.path()).len(), 1);
        assert_eq!(seq(&store, run(0)), 50 + round);
        assert_eq!(store.entries(run(0), 1, 50).unwrap(), kept.entries);
        assert!(store.blob(&[1; 32]).unwrap().unwrap() == blob);
        let erased = store.summary(run(round)).unwrap().unwrap().erased;
        let left = victim.entries.into_iter().map(|it| if erased { it.into_erased() } else { it });
        assert_eq!(store.entries(run(round), 1, 9).unwrap(), left.collect::<Vec<_>>());
        assert_eq!(on_disk(dir.path(), &secret), !erased);

        outcomes[usize::from(erased)] += 1;
        if round >= 40 && leftovers > 0 && !outcomes.contains(&0) {
            break;
        }
        assert!(round < 500, "the kills missed: {outcomes:?}, {leftovers}");
    }
}

#[test]
fn an_erase_without_room_fails_and_loses_nothing() {
    let (dir, blob) = (tempfile::tempdir().unwrap(), noise(1, 1 << 20));
    let store = Store::open(dir.path()).unwrap();
    store.append(batch(run(1), "/", 0, 1)).unwrap();
    store.append(with_blob(batch(run(2), "/", 0, 1), 1, &blob)).unwrap();
    // No room for the lock file, and then none for the rows.
    for blocks in [1, 512] {
        let limit = format!("trap '' XFSZ; ulimit -f {blocks}");
        Process::start(dir.path(), &limit, "run out", run(1)).finish();
    }
    store.erase(run(1)).unwrap();
    assert!(store.blob(&[1; 32]).unwrap().unwrap() == blob);
}

#[test]
fn pinned_trees_stay_whole_among_collectors_and_erasers() {
    let (dir, store) = new_store();
    store.append(batch(run(1), "/", 0, 1)).unwrap();
    keep(&store, run(1), &[0]);
    let others = [("keep", 2), ("keep", 3), ("erase", 1), ("collect", 0)]
        .map(|(role, number)| Process::start(dir.path(), "", role, run(number)));
    thread::scope(|scope| {
        let collector = scope.spawn(|| (0..15).for_each(|_| store.collect(&[]).unwrap()));
        keep_what_was_garbage(&store, run(4), (0..).take_while(|_| !collector.is_finished()));
    });
    others.into_iter().for_each(Process::finish);
}

#[test]
fn a_killed_keep_leaves_only_garbage() {
    let (dir, store) = new_store();
    store.append(batch(run(1), "/", 0, 1)).unwrap();
    let tree = keep(&store, run(1), &[1]);
    let stalled = Process::start(dir.path(), "", "stall", run(0));
    assert!(store.try_lock("/").unwrap().is_none());
    drop(stalled);
    assert!(store.try_lock("/").unwrap().is_some());
    assert!(store.usage(&[]).unwrap().reclaimable_bytes > 3 << 20);
    store.collect(&[]).unwrap();
    assert!(store.usage(&[]).unwrap().file_bytes < 1 << 20 && is_whole(&store, tree));
}

#[test]
fn a_reader_of_content_alone_follows_a_rewrite_by_another_process() {
    let (dir, store) = new_store();
    store.append(with_blob(batch(run(1), "/", 0, 1), 1, b"blob")).unwrap();
    let tree = keep(&store, run(1), &[1]);
    let reads: [&dyn Fn(); 3] = [
        &|| (0..32).for_each(|_| assert!(store.blob(&[1; 32]).unwrap().is_some())),
        &|| (0..32).for_each(|_| assert!(store.get(tree).is_ok())),
        &|| assert!(store.blob(&[2; 32]).unwrap().is_none()),
    ];
    for read in reads {
        let old = data_file(dir.path()).display().to_string();
        let is_mapped = || fs::read_to_string("/proc/self/maps").unwrap().contains(&old);
        Process::start(dir.path(), "", "collect", run(0)).finish();
        assert!(is_mapped());
        read();
        assert!(!is_mapped());
    }
}

#[test]
fn a_keep_does_not_trust_a_file_that_was_replaced() {
    let (dir, store) = new_store();
    deposit(&store, |deposit| _ = deposit.add(&file(1)).unwrap());
    Process::start(dir.path(), "", "collect", run(0)).finish();
    assert!(is_whole(&store, keep(&store, run(1), &[1])));
}
