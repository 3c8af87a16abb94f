//! Foreground commands: ordinary work, bad input, strays and stopping.

use std::{fs, future, thread};

use flynn_sandbox::{Exit, JobState, Shell};
use rustix::process::{Pid, Signal, kill_process};

use crate::fixture::{
    DAEMON, NO_EXTRAS, World, block_on, error_of, eventually, exists, is_running, run, text,
};

#[test]
fn exits_are_reported() {
    let world = World::new();
    let shell = world.shell();
    assert_eq!(run(&shell, "").exit, Exit::Code(0));
    assert_eq!(run(&shell, "exit 3").exit, Exit::Code(3));
    assert_eq!(run(&shell, "--version").exit, Exit::Code(127));
    assert_eq!(run(&shell, "kill $$").exit, Exit::Signal(libc::SIGTERM));
}

#[test]
fn shell_idioms_work() {
    let world = World::new();
    let shell = world.shell();
    for (command, expected) in [
        ("echo a; echo b >&2; echo c > /dev/stderr; echo d > /dev/stdout", "a\nb\nc\nd\n"),
        ("cat <<END\nheredoc\nEND", "heredoc\n"),
        ("cat <(echo substituted)", "substituted\n"),
        ("head -c 3 /dev/urandom | wc -c; echo x > /dev/null", "3\n"),
        ("yes | head -1", "y\n"),
        ("cat; read line || echo no input", "no input\n"),
        ("echo $GIT_PAGER $GIT_EDITOR $GIT_TERMINAL_PROMPT $TERM", "cat true 0 dumb\n"),
        ("mkdir -p a/b c && touch a/b/f && mv a/b c && ln c/b/f g && rm -r a c g", ""),
    ] {
        assert_eq!(text(&shell, command), expected, "{command}");
    }
    assert_eq!(fs::read_dir(world.path("work")).unwrap().count(), 0);
}

#[test]
fn temp_files_last_across_commands() {
    let world = World::new();
    let shell = world.shell();
    let path = text(&shell, "f=$(mktemp); echo kept > $f; printf $f");
    assert!(path.starts_with(world.path("temp").to_str().unwrap()));
    assert_eq!(text(&shell, &format!("cat {path}")), "kept\n");
}

#[test]
fn compilers_work() {
    let world = World::new();
    world.write("work/a.c", "int main(void) { return 7; }");
    world.write("work/lib.rs", "#[test] fn adds() { assert_eq!(1 + 1, 2); }");
    world.write("work/Cargo.toml", "package.name = 'a'\nlib.path = 'lib.rs'\n[workspace]");
    let shell = world.shell();
    assert_eq!(text(&shell, "cc a.c && ./a.out; echo $?"), "7\n");
    assert!(text(&shell, "cargo test --lib --target-dir target").contains("1 passed"));
}

#[test]
fn a_long_command_runs_and_leaves_nothing() {
    let world = World::new();
    let shell = world.shell();
    for length in [32 * 1024 - 20, 32 * 1024, 700_000] {
        let command = format!("wc -c <<'END'\n{}\nEND", "x".repeat(length));
        assert_eq!(text(&shell, &command), format!("{}\n", length + 1));
    }
    drop(shell);
    assert_eq!(fs::read_dir(world.path("temp")).unwrap().count(), 0);
}

#[test]
fn a_nul_is_refused() {
    let world = World::new();
    assert!(error_of(&world.shell(), "touch a\0b").contains("NUL"));
    assert!(!world.path("work/a").exists());
}

#[test]
fn each_command_starts_in_the_root() {
    let world = World::new();
    let shell = world.shell();
    text(&shell, "mkdir sub && cd sub && rmdir ../sub");
    assert_eq!(text(&shell, "pwd").trim_end(), world.path("work").to_str().unwrap());
}

#[test]
fn a_deleted_or_replaced_workspace_is_named() {
    let world = World::new();
    let shell = world.shell();
    let expected = format!("{} was deleted or replaced", world.path("work").display());
    fs::remove_dir(world.path("work")).unwrap();
    assert!(error_of(&shell, "true").contains(&expected));
    fs::create_dir(world.path("work")).unwrap();
    assert!(
        block_on(shell.start_job("true", &NO_EXTRAS)).unwrap_err().to_string().contains(&expected)
    );
    assert_eq!(shell.jobs(), []);
}

#[test]
fn a_stray_lives_and_writes_until_stop_all() {
    let world = World::new();
    let shell = world.shell();
    let stray = "until [ -e go ]; do sleep 0.01; done; seq 200000 && echo $BASHPID > stray";
    assert_eq!(text(&shell, &format!("({stray}; sleep 300) & echo ok")), "ok\n");
    assert_eq!(text(&shell, "touch go"), "");
    let pid = world.pid("stray");
    assert!(is_running(pid));
    block_on(shell.stop_all());
    assert!(!exists(pid));
    assert_eq!(text(&shell, "echo usable"), "usable\n");
}

#[test]
fn a_command_can_kill_what_an_earlier_one_left() {
    let world = World::new();
    let shell = world.shell();
    text(&shell, "sleep 300 & echo $! > stray");
    assert!(is_running(world.pid("stray")));
    text(&shell, "kill $(cat stray)");
    eventually("the stray is reaped", || !exists(world.pid("stray")));
}

#[test]
fn the_oldest_strays_make_room_for_new_ones() {
    let world = World::new();
    let shell = world.shell();
    let stray = || world.host_pid(&text(&shell, "sleep 300 & printf $!"));
    let oldest = stray();
    let later: Vec<i32> = thread::scope(|scope| {
        let threads: Vec<_> = (0..64).map(|_| scope.spawn(stray)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    text(&shell, "true");
    assert!(!exists(oldest));
    assert!(later.into_iter().all(is_running));
}

#[test]
fn stop_kills_the_whole_tree_and_nothing_else() {
    let world = World::with_probe();
    let shell = world.shell();
    let job =
        block_on(shell.start_job(&format!("{DAEMON} spared; sleep 300"), &NO_EXTRAS)).unwrap();
    let command = format!(
        "echo so far; trap '' TERM; {DAEMON} daemon; (ulimit -x 5; {DAEMON} unmarked)
         (sleep 300 & echo $! > grandchild; wait) & wait"
    );
    let doomed = ["daemon", "unmarked", "grandchild"];
    let all_started = async {
        for name in doomed.iter().chain(&["spared"]) {
            world.pid_in(name).await;
        }
    };
    let finished = block_on(shell.run(&command, &NO_EXTRAS, all_started)).unwrap();
    assert_eq!((finished.exit, finished.output.text.as_str()), (Exit::Stopped, "so far\n"));
    assert_eq!(doomed.map(|name| exists(world.pid(name))), [false; 3]);
    assert!(is_running(world.pid("spared")));
    assert_eq!(shell.read_job(job).unwrap().0, JobState::Running);
}

#[test]
fn a_stop_that_is_already_due_ends_the_command() {
    let world = World::new();
    let finished = block_on(world.shell().run("sleep 300", &NO_EXTRAS, async {})).unwrap();
    assert_eq!(finished.exit, Exit::Stopped);
}

#[test]
fn dropping_the_future_kills_the_command() {
    let world = World::with_probe();
    let shell = world.shell();
    let running = async {
        let outcome =
            shell.run(&format!("{DAEMON} daemon; sleep 300"), &NO_EXTRAS, future::pending()).await;
        Err(outcome)
    };
    let started = async { Ok(world.pid_in("daemon").await) };
    let daemon = block_on(futures_lite::future::or(running, started)).unwrap();
    eventually("the daemon dies", || !exists(daemon));
}

#[test]
fn dropping_the_shell_ends_everything() {
    let world = World::with_probe();
    let shell = world.shell();
    text(&shell, &format!("{DAEMON} daemon"));
    block_on(shell.start_job("echo $$ > job; sleep 300", &NO_EXTRAS)).unwrap();
    let pids = [world.pid("daemon"), world.pid("job"), world.supervisor_of(&shell)];
    drop(shell);
    assert_eq!(pids.map(exists), [false; 3]);
}

#[test]
fn no_zombies_pile_up() {
    let world = World::new();
    let shell = world.shell();
    text(&shell, "for i in $(seq 50); do (true &); done");
    let supervisor = world.supervisor_of(&shell);
    let children = format!("/proc/{supervisor}/task/{supervisor}/children");
    eventually("all are reaped", || fs::read_to_string(&children).unwrap().is_empty());
}

#[test]
fn calls_fail_once_the_supervisor_is_killed() {
    let world = World::new();
    let shell = world.shell();
    let supervisor = Pid::from_raw(world.supervisor_of(&shell)).unwrap();
    let job = block_on(shell.start_job("sleep 300", &NO_EXTRAS)).unwrap();
    let sabotage = async {
        world.pid_in("child").await;
        kill_process(supervisor, Signal::KILL).unwrap();
        future::pending().await
    };
    let error =
        block_on(shell.run("sleep 300 & echo $! > child; wait", &NO_EXTRAS, sabotage)).unwrap_err();
    assert!(error.to_string().contains("supervisor process died"));
    assert!(error_of(&shell, "true").contains("supervisor process died"));
    block_on(shell.stop_all());
    assert_eq!(block_on(shell.stop_job(job)).unwrap().0, JobState::Ended(Exit::Stopped));
    eventually("the command dies", || !is_running(world.pid("child")));
}

#[test]
fn a_shell_and_its_futures_can_cross_threads() {
    fn on_another_thread<T: Send>(future: impl Future<Output = T> + Send) -> T {
        thread::scope(|scope| scope.spawn(|| block_on(future)).join().unwrap())
    }
    let world = World::new();
    // The thread that forked the supervisor is gone by the time it is used.
    let shell = on_another_thread(async { Shell::new(world.policy()).unwrap() });
    let job = on_another_thread(shell.start_job("sleep 300", &NO_EXTRAS)).unwrap();
    assert!(on_another_thread(shell.stop_job(job)).is_some());
    on_another_thread(shell.stop_all());
    let finished = on_another_thread(shell.run("echo hi", &NO_EXTRAS, future::pending())).unwrap();
    assert_eq!(finished.output.text, "hi\n");
}
