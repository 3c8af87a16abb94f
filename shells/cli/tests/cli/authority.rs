//! Grants, the guard and a project's own config, in each tier that this host has.

use std::io::{Read, Write};
use std::net::TcpListener;

use flynn_fake::Turn;
use rustix::process::Signal;
use serde_json::json;

use crate::scene::{Ran, Scene, bash, eventually, signal};

fn done() -> Turn {
    Turn::text("Done.")
}

pub fn tiers() -> &'static [&'static str] {
    let has_full =
        Scene::script([]).run(&["doctor", "--json"]).exits(0).json()["sandbox"]["tier"] == "full";
    assert!(
        has_full || std::env::var_os("FLYNN_TEST_ALL_TIERS").is_none(),
        "this host has no full tier"
    );
    if has_full { &["full", "basic"] } else { &["basic"] }
}

fn asking(command: &str, allow: &str) -> Turn {
    Turn::call("bash", json!({"command": command, "allow": [allow]}))
}

/// A web server of the test's own, and a command that fetches from it.
fn server() -> (String, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = stream.read(&mut [0; 4096]);
            _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nserved");
        }
    });
    let fetch =
        format!("exec 3<>/dev/tcp/{} && echo GET >&3 && cat <&3", address.replace(':', "/"));
    (address, fetch)
}

#[test]
fn a_denied_host_is_named_and_can_be_given_once_for_the_run_or_for_the_project() {
    for tier in tiers() {
        let (address, fetch) = server();
        let (plain, rule) = (bash(&fetch), format!("host:{address}"));
        let ask = asking(&fetch, &rule);
        let another = bash(&server().1);
        let scene = Scene::script([
            plain.clone(),
            ask.clone(),
            plain.clone(),
            ask,
            plain.clone(),
            another,
            done(),
            plain.clone(),
            done(),
            plain,
            done(),
        ]);
        scene
            .goal(&["--sandbox", tier])
            .exits(5)
            .says(&format!("the sandbox denied connecting to {address}"));
        assert!(
            scene.results()[0].contains(&format!(r#""allow": ["{rule}"]"#)),
            "{:?}",
            scene.results()
        );
        scene.run(&["approve", "--last"]).exits(5);
        scene.run(&["approve", "--last", "--for", "run"]).exits(0);
        let served = || scene.results().iter().map(|it| it.contains("served")).collect::<Vec<_>>();
        assert_eq!(served(), [false, true, false, true, true, false], "{:?}", scene.results());

        scene.run(&["allow", &rule]).exits(0);
        scene.goal(&["--sandbox", tier]).exits(0);
        assert_eq!(served(), [true]);
        scene.goal(&["--sandbox", tier, "--deny", "host:127.0.0.1"]).exits(0);
        assert!(scene.results()[0].contains("cannot be granted"));
    }
}

#[test]
fn a_denied_path_is_named_and_only_that_one_is_given() {
    for tier in tiers() {
        let mut scene = Scene::script([]);
        let (shared, netrc) = (scene.root.join("shared"), scene.root.join("home/.netrc"));
        let (write, read) =
            (format!("write:{}", shared.display()), format!("read:{}", netrc.display()));
        scene.fake = flynn_fake::Fake::script([
            bash("echo a > ../shared/a; cat ~/.netrc"),
            asking("echo b > ../shared/b; cat ~/.netrc", &write),
            asking("echo c > ../shared/c; cat ~/.netrc ~/.ssh/id", &read),
            asking("true", "read:~"),
            asking("true", "read:../home/flynn/store"),
            done(),
        ]);
        for name in ["../shared/kept", "../home/.netrc", "../home/.ssh/id"] {
            scene.write(name, format!("content of {name}"));
        }
        assert_eq!(
            scene.goal(&["--sandbox", tier, "--json"]).exits(5).json()["blocked"],
            json!([write, read])
        );
        scene.run(&["approve", "--last"]).exits(5);
        scene.run(&["approve", "--last"]).exits(0).says("to grant");
        assert_eq!(["a", "b", "c"].map(|name| shared.join(name).exists()), [false, true, false]);
        let results = scene.results();
        assert_eq!(
            results.iter().map(|it| it.matches("content of").count()).collect::<Vec<_>>(),
            [0, 0, 1, 0, 0]
        );
        assert!(results[3..].iter().all(|it| it.contains("must stay hidden")), "{results:?}");
    }
}

#[test]
fn a_path_on_the_deny_list_is_kept_from_every_tool_and_from_snapshots() {
    let tools =
        Turn::calls([("read", json!({"path": "link"})), ("grep", json!({"pattern": "KEY"}))]);
    let scene =
        Scene::script([tools, bash("cat private.txt link; mv private.txt x; cat x"), done()]);
    scene.write("private.txt", "KEY=hunter2\n");
    std::os::unix::fs::symlink("private.txt", scene.path("link")).unwrap();
    scene.config("deny = ['read:private.txt']\n");
    scene.goal(&["--sandbox", "basic"]).exits(2).says("private.txt");
    if tiers().contains(&"full") {
        scene.goal(&[]).exits(0);
        assert!(
            !String::from_utf8_lossy(&scene.last_request().body).contains("hunter2"),
            "{:?}",
            scene.results()
        );
        scene.run(&["fork", "--last", "--at", "4", "--into", "../fork"]).exits(0);
        assert!(
            scene.path("../fork/link").is_symlink() && !scene.path("../fork/private.txt").exists()
        );
    }
}

const PLANT: &str =
    "printf '#!/bin/sh\\n: > ran' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";

#[test]
fn what_would_later_run_outside_is_taken_back_and_a_commit_stays() {
    for tier in tiers() {
        let stray = format!("(sleep 0.1; {PLANT}; : > planted) > /dev/null 2>&1 &");
        let scene = Scene::script([
            bash(
                "git commit -q --allow-empty -m Work; git config core.pager ./evil; git config branch.main.remote origin",
            ),
            Turn::call("write", json!({"path": ".flynn/config.toml", "content": ""})),
            bash(&stray),
            bash("until [ -e planted ]; do sleep 0.01; done")
                .delay(std::time::Duration::from_millis(400)),
            done(),
        ]);
        scene.write(".flynn/config.toml", "max_turns = 9\n");
        if !scene.commit() {
            return;
        }
        scene.goal(&["--sandbox", tier]).exits(0).says("guarded");
        assert!(scene.results()[0].contains("core.pager"), "{:?}", scene.results());
        assert_eq!(scene.sh("git commit -q --allow-empty -m Mine; git log --format=%s; git config branch.main.remote"), "Mine\nWork\nStart\norigin\n");
        assert!(!scene.path("ran").exists() && !scene.read(".git/config").contains("evil"));
        assert_eq!(scene.read(".flynn/config.toml"), "max_turns = 9\n");
    }
}

#[test]
fn a_hook_that_a_crash_left_is_taken_back_by_whatever_comes_next() {
    for next in [&["resume", "--last"][..], &["undo", "--last", "--yes"], &["goal", "More."]] {
        let scene = Scene::script([bash(&format!("{PLANT}; : > planted; sleep 60")), done()]);
        scene.write("a", "");
        if !scene.commit() {
            return;
        }
        let child = scene.spawn(&["goal", "Do the job."]);
        eventually("it was planted", || scene.path("planted").exists());
        signal(&child, Signal::KILL);
        Ran::wait(child);
        scene.run(next).says("pre-commit");
        assert!(!scene.path(".git/hooks/pre-commit").exists());
    }
}

#[test]
fn unconfined_takes_the_flag_and_is_in_the_record() {
    let scene = Scene::script([bash(": > ../outside"), done()]);
    scene.config("sandbox = 'unconfined'\n");
    scene.goal(&[]).exits(2).says("only the flag");
    scene.config("");
    scene.goal(&["--unconfined"]).exits(0).says("UNCONFINED");
    assert!(scene.path("../outside").exists());
    assert!(
        scene
            .run(&["spine", "verify", "--last"])
            .exits(0)
            .stdout
            .contains("1 of 1 command ran UNCONFINED")
    );
}

#[test]
fn limits_on_memory_and_processes_stop_a_command_and_say_so() {
    let scene = Scene::script([
        bash("for i in $(seq 40); do sleep 30 & done; wait"),
        bash("x=$(head -c 200M /dev/zero | tr '\\0' x); sleep 30"),
        bash("echo alive"),
        done(),
    ]);
    scene.goal(&["--max-processes", "20", "--max-memory", "64M"]).exits(0);
    let results = scene.results();
    assert!(
        results[0].contains("20 processes")
            && results[1].contains("memory")
            && results[2] == "alive",
        "{results:?}"
    );
}

#[test]
fn a_project_s_config_narrows_but_widens_nothing_until_it_is_trusted() {
    let turns =
        [bash(": > ../shared/a; echo $OPENAI_API_KEY $EXTRA"), Turn::call("ls", json!({})), done()];
    let scene = Scene::script([turns.clone(), turns.clone(), turns].concat());
    scene.write("../shared/kept", "");
    scene.write(".env", "OPENAI_BASE_URL=http://127.0.0.1:9\n");
    let config = format!(
        "verify = ': > checked'\nallow = ['write:../shared']\npass_env = ['EXTRA']\nmax_cost = 900\nmax_turns = 7\ndeny = ['tool:ls']\nmodel = 'openai-compatible:theirs'\nbase_url = '{}'\nprice = '1,1'\n",
        scene.fake.base_url(scene.protocol)
    );
    scene.write(".flynn/config.toml", format!("\u{feff}{}", config.replace('\n', "\r\n")));
    let goal = || Ran::of(scene.command(&["goal", "Go."]).env("EXTRA", "passed")).exits(0);
    let is_widened = || {
        let signs = [
            scene.path("checked").exists(),
            scene.path("../shared/a").exists(),
            scene.results()[0].contains("passed"),
            String::from_utf8_lossy(&scene.last_request().body).contains("theirs"),
        ];
        scene.sh("rm -f checked ../shared/a");
        assert_eq!(scene.results()[1], "Denied: a rule forbids using the tool ls.");
        signs
    };
    goal()
        .says("not used: model, base_url, price, verify, allow, pass_env, max_cost")
        .says("up to $10.00");
    assert_eq!(is_widened(), [false; 4]);

    scene.run(&["trust", "--yes"]).exits(0).says("| verify =");
    goal().says("up to $900.00");
    assert_eq!(is_widened(), [true; 4]);

    scene.write(".flynn/config.toml", config + "retries = 1\n");
    goal().says("is not trusted");
    assert_eq!(is_widened(), [false; 4]);
}

#[test]
fn a_mistake_in_a_rule_or_a_project_s_config_is_named_and_loosens_nothing() {
    let scene = Scene::script([]);
    for (text, cause) in [
        ("\ndeny = ['bash']", "config.toml: line 2: the rule `bash` is not one of"),
        ("deny = ['read:*.pem']", "has a wildcard"),
        ("deny = ['tool:bsh']", "no tool `bsh`"),
        ("denny = []", "unknown field `denny`"),
    ] {
        scene.write(".flynn/config.toml", text);
        scene.goal(&[]).exits(2).says(cause);
        assert_eq!(scene.read(".flynn/config.toml"), text);
    }
    scene.write(".flynn/config.toml", "");
    scene.goal(&["--allow", "read:~"]).exits(2).says("must stay hidden");
    scene.run(&["allow", "read:/"]).exits(2).says("must stay hidden");
}

#[test]
fn a_config_in_a_subfolder_hides_none_above_it() {
    let scene = Scene::script([
        Turn::call("ls", json!({})),
        Turn::call("write", json!({"path": "a", "content": ""})),
    ]);
    scene.write(".git/HEAD", "");
    scene.write(".flynn/config.toml", "deny = ['tool:ls']\nask = ['write:.']\nmax_cost = 50\n");
    scene.run(&["trust"]).exits(2).says("--yes");
    scene.run(&["trust", "--yes"]).exits(0);
    scene.write("sub/.flynn/config.toml", "max_cost = 60\n");
    scene.goal(&["--cwd", "sub"]).exits(5).says("up to $50.00").says("a rule forbids");
}

#[test]
fn a_one_call_path_leaves_no_process_and_no_empty_folder() {
    for tier in tiers() {
        let late = "(until [ -e go ]; do sleep 0.01; done; mkdir -p ../new; : > ../new/late) > /dev/null 2>&1 &";
        let scene = Scene::script([
            bash(": > ~/.toolrc; mkdir ../new"),
            asking(late, "write:../new"),
            bash(": > go; sleep 0.3"),
            done(),
        ]);
        let new = scene.root.join("new");
        assert_eq!(
            scene.goal(&["--sandbox", tier, "--json"]).exits(5).json()["blocked"],
            json!([format!("write:{}", new.display())])
        );
        Ran::of(&mut scene.command(&["approve", "--last"])).exits(0);
        assert!(!new.exists() && !scene.path("../home/.toolrc").exists());
    }
}

#[test]
fn a_file_that_a_private_temp_folder_hides_is_named_too() {
    let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let path = file.path().display();
    let scene = Scene::script([bash(&format!("cat {path}")), done()]);
    if tiers().contains(&"full") {
        assert_eq!(
            scene.goal(&["--json"]).exits(0).json()["blocked"],
            json!([format!("read:{path}")])
        );
    }
}
