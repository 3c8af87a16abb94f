use std::fs;
use std::os::unix::fs::symlink;

use flynn_sandbox::{Exit, Output, TempFolder};

use crate::fixture::{NO_EXTRAS, World, block_on, run, text};

const MAX_TEXT: usize = 30_500;
const MAX_SPILL: u64 = 4 << 20;

#[test]
fn invalid_bytes_get_a_note() {
    let world = World::new();
    let said = text(&world.shell(), r"printf 'a\377b'");
    assert!(said.starts_with("a\u{fffd}b\n") && said.contains("not valid UTF-8"), "{said}");
}

#[test]
fn long_output_keeps_both_ends_and_spills_the_whole() {
    let world = World::new();
    let shell = world.shell();
    let Output { text: said, bytes, spill } = run(&shell, "seq 100000").output;
    assert!(said.starts_with("1\n2\n") && said.ends_with("99999\n100000\n"));
    let spill = spill.unwrap();
    let note =
        format!("[{} bytes omitted; the whole output is in {}]", bytes - 30_000, spill.display());
    assert!(said.contains(&note) && said.len() < MAX_TEXT);
    assert_eq!(text(&shell, &format!("seq 100000 | cmp - {}", spill.display())), "");
}

#[test]
fn output_is_cut_only_above_the_limit() {
    let world = World::new();
    let shell = world.shell();
    assert_eq!(text(&shell, "yes | head -c 30000"), "y\n".repeat(15_000));
    assert!(text(&shell, "yes | head -c 30001").contains("[1 bytes omitted"));
}

#[test]
fn cuts_fall_between_characters() {
    let world = World::new();
    let shell = world.shell();
    for padding in ["", "a", "aa", "aaa"] {
        world.write("work/wide", &format!("{padding}{}{padding}", "🦀".repeat(10_000)));
        let said = text(&shell, "cat wide");
        assert!(said.contains("omitted") && !said.contains('\u{fffd}'), "{padding}");
    }
}

#[test]
fn binary_output_stays_within_the_limit_once_decoded() {
    let world = World::new();
    let shell = world.shell();
    for length in [10_001, 29_000, 200_000] {
        let output = run(&shell, &format!(r"head -c {length} /dev/zero | tr '\0' '\377'")).output;
        assert!(output.text.len() < MAX_TEXT && output.text.contains("not valid UTF-8"));
        assert_eq!(fs::read(output.spill.unwrap()).unwrap(), vec![0xff; length]);
    }
}

#[test]
fn endless_output_is_capped_in_the_foreground_and_in_a_job() {
    let world = World::new();
    let shell = world.shell();
    let flood = |name| format!("yes | head -c 9000000; echo $$ > {name}; yes");
    let job = block_on(shell.start_job(&flood("job"), &NO_EXTRAS)).unwrap();
    let both_flooding = async {
        world.pid_in("job").await;
        world.pid_in("foreground").await;
    };
    let finished = block_on(shell.run(&flood("foreground"), &NO_EXTRAS, both_flooding)).unwrap();
    assert_eq!(finished.exit, Exit::Stopped);
    for output in [finished.output, block_on(shell.stop_job(job)).unwrap().1] {
        assert!(output.bytes >= 9_000_000 && output.text.len() < MAX_TEXT);
        assert!(output.text.contains(&format!("the first {MAX_SPILL} bytes are in")));
        assert_eq!(output.spill.unwrap().metadata().unwrap().len(), MAX_SPILL);
    }
}

#[test]
fn only_the_latest_spill_files_are_kept() {
    let world = World::new();
    let shell = world.shell();
    let spills: Vec<_> = (0..20).map(|_| run(&shell, "seq 10000").output.spill.unwrap()).collect();
    assert!(!spills[3].exists() && spills[4].exists());
    assert_eq!(text(&shell, "ls $TMPDIR | wc -l"), "16\n");
}

#[test]
fn a_spill_never_follows_a_planted_link() {
    let world = World::new();
    symlink(world.path("home/notes"), world.path("temp/output-1")).unwrap();
    let shell = world.shell();
    assert_eq!(run(&shell, "seq 10000").output.spill, Some(world.path("temp/output-2")));
    assert_eq!(fs::read_to_string(world.path("home/notes")).unwrap(), "notes");
}

#[test]
fn output_is_still_cut_when_it_cannot_be_spilled() {
    let world = World::new();
    let shell = world.shell();
    let command = "echo $$ > ready; until [ -e go ]; do sleep 0.01; done; seq 10000";
    let remove_temp = async {
        world.pid_in("ready").await;
        TempFolder::open(&world.path("temp")).unwrap().discard();
        world.write("work/go", "");
        std::future::pending().await
    };
    let output = block_on(shell.run(command, &NO_EXTRAS, remove_temp)).unwrap().output;
    assert!(output.text.contains(" bytes omitted]") && output.spill.is_none());
}
