//! Memory and the number of processes.

use flynn_sandbox::{Exceeded, Exit, JobState, Limits, Policy, Shell, Tier};

use crate::fixture::{NO_EXTRAS, World, block_on, eventually, run, text, tier};

const MEMORY: u64 = 64 << 20;

fn limited(world: &World, tier: Tier) -> Shell {
    let limits = Limits { memory: Some(MEMORY), processes: Some(20) };
    Shell::new(Policy { limits, tier: Some(tier), ..world.policy() }).unwrap()
}

#[test]
fn the_command_that_passes_a_limit_is_killed_and_no_other() {
    for tier in [tier(), Tier::Unconfined] {
        let world = World::with_probe();
        let shell = limited(&world, tier);
        let job = block_on(shell.start_job("./probe hold 8 8 0 300000", &NO_EXTRAS)).unwrap();
        for (command, exceeded) in [
            ("./probe hold 100 100 0 300000", Exceeded::Memory(MEMORY)),
            (
                "for i in 1 2 3; do ./probe hold 30 30 0 300000 & done; wait",
                Exceeded::Memory(MEMORY),
            ),
            ("./probe hold 1 0 40 300000", Exceeded::Processes(20)),
            ("for i in $(seq 40); do (sleep 300 &); done; sleep 300", Exceeded::Processes(20)),
        ] {
            let finished = run(&shell, command);
            assert_eq!(
                (finished.exit, finished.exceeded),
                (Exit::Stopped, Some(exceeded)),
                "{command}"
            );
        }
        assert_eq!(run(&shell, "true").exceeded, None);
        assert_eq!(shell.read_job(job).unwrap().0, JobState::Running);
    }
}

#[test]
fn reserved_and_shared_memory_do_not_count() {
    let world = World::with_probe();
    text(&limited(&world, tier()), "./probe hold 8192 30 5 300");
}

#[test]
fn a_job_says_which_limit_killed_it() {
    let world = World::with_probe();
    let shell = limited(&world, tier());
    let job =
        block_on(shell.start_job("echo up; ./probe hold 99 99 0 300000", &NO_EXTRAS)).unwrap();
    eventually("the job ends", || shell.jobs()[0].state != JobState::Running);
    let said = shell.read_job(job).unwrap().1.text;
    assert_eq!(said, "up\n\n[killed: the run's limit of 64 MiB of memory was exceeded]\n");
}
