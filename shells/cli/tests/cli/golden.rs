//! `flynn golden`, on a user's own project.

use std::fs;

use flynn_fake::{Fake, Protocol, Turn};
use serde_json::{Value, json};

use crate::scene::{KEY, Ran, Scene, bash};

const CHECK: [&str; 2] = ["--verify", "sh test.sh"];

fn write(path: &str, content: &str) -> Turn {
    Turn::call("write", json!({"path": path, "content": content}))
}

fn fixing() -> [Turn; 2] {
    [bash("echo fixed >> state"), Turn::text("Done.")]
}

fn project(turns: impl IntoIterator<Item = Turn>) -> Scene {
    let scene = Scene::script(turns);
    scene.write("state", "broken\n");
    scene.write("test.sh", "grep -q fixed state\n");
    scene
}

impl Scene {
    fn record(&self, name: &str, flags: &[&str]) -> Value {
        let run = self.goal(&[flags, &["--json"]].concat()).id();
        self.golden(&["add", &run, "--name", name, "--json"]).exits(0).json()
    }

    fn golden(&self, args: &[&str]) -> Ran {
        self.run(&[&["golden"], args].concat())
    }

    fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "no `{old}` in {}", self.read(name));
        self.write(name, self.read(name).replace(old, new));
    }
}

impl Ran {
    #[track_caller]
    fn prints(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "no `{words}` in stdout:\n{}", self.stdout);
        self
    }
}

#[test]
fn a_golden_passes_for_another_user_in_another_place_and_with_crlf() {
    let mut scene = project([]);
    let inside = scene.path("new.txt").display().to_string();
    let turns = [
        write(&inside, &format!("a\r\n{inside}\n")),
        write("../outside", "x"),
        bash("cat $PWD/new.txt"),
    ];
    scene.fake = Fake::script(turns.into_iter().chain(fixing()));
    let has_git = scene.commit();
    scene.write("state", "broken\nand not committed\n");
    scene.write("latin1", b"caf\xe9\n");
    scene.config("check_retries = 1\n");
    let added = scene.record("fix", &CHECK);
    assert_eq!(added["commit"].is_string(), has_git);
    let text = scene.read("goldens/fix.toml") + &scene.read("goldens/fix.txt");
    for private in [scene.root.to_str().unwrap(), "127.0.0.1", added["run"].as_str().unwrap()] {
        assert!(!text.contains(private), "`{private}` is in:\n{text}");
    }

    let other = Scene::script([]);
    let from = scene.path("").display().to_string();
    if has_git {
        scene.sh("git add goldens; git commit -qm Golden");
        other.sh(&format!("git clone -q -c core.autocrlf=true '{from}' ."));
    } else {
        other.sh(&format!("cp -R '{from}/goldens' .; sed -i 's/$/\\r/' goldens/*"));
    }
    assert!(other.read("goldens/fix.txt").contains("\r\n"));
    other.write("goldens/fix.toml", format!("\u{feff}{}", other.read("goldens/fix.toml")));
    let check = |more: &[&str]| {
        let mut command = other.bare(&[&["golden", "check"], more].concat());
        Ran::of(command.env("TZ", "Asia/Kathmandu").env("USER", "other")).exits(0).stdout
    };
    assert_eq!(check(&[]), "1 golden: 1 passed\n");
    assert!(!other.root.join("home/flynn/store").exists());
    if has_git {
        assert_eq!(check(&["--live-tools"]), "1 golden: 1 passed\n");
    }
    assert!(other.fake.requests().is_empty());
    assert_eq!(fs::read_dir(other.root.join("tmp")).unwrap().count(), 0);
}

#[test]
fn no_secret_reaches_a_golden() {
    let secrets = [
        KEY,
        "hunter2-in-dotenv",
        "Zq81mXv04LkP7aRt55",
        "printed-9f8e7d6c",
        "ghp_0123456789abcdefghijklmnopqrstuvwxyz",
        "in-a-url",
    ];
    let all = secrets.join(" ").replace("in-a-url", "https://me:in-a-url@example.invalid");
    let scene = project([
        bash("cat .env; echo API_TOKEN=printed-$(echo 9f8e7d6c); cp .env moved"),
        write("notes", &all).saying(all.clone()),
        bash(&format!("printf '\\0%s' '{all}' > binary")),
        Turn::text(all.clone()),
    ]);
    scene.write(
        ".env",
        format!(
            "export DB_PWD=\"{}\" # prod\r\nOTHER={}\nMODE=development\n",
            secrets[1], secrets[2]
        ),
    );
    let run = scene.run(&["goal", &format!("Use {KEY} in development"), "--json"]).exits(0).id();
    scene.golden(&["add", &run]).exits(0).prints("taken out in");

    let name = "goldens/use-secret-removed-in-development";
    let text = scene.read(&format!("{name}.toml")) + &scene.read(&format!("{name}.txt"));
    secrets.iter().for_each(|secret| assert!(!text.contains(secret), "`{secret}` is in:\n{text}"));
    assert!(!text.contains("MODE="), "{text}");
}

#[test]
fn todays_config_flags_and_policy_decide_and_a_run_s_own_flags_stay() {
    let scene = project([fixing(), fixing()].concat());
    scene.record("usual", &CHECK);
    scene.record("own", &[CHECK, ["--max-turns", "9"]].concat());
    scene.config("max_turns = 1\n");
    let ran = scene
        .golden(&["check"])
        .exits(1)
        .prints("usual: changed at line 6: it ended verified, and now ends out_of_budget");
    ran.prints("    + stop: out_of_budget (the turn limit of 1 was reached)")
        .prints("1 passed, 1 changed");
    scene.golden(&["check", "--max-turns", "5"]).exits(0);

    scene.config("");
    scene.write("policy.toml", "ask = [\"tier:exec\"]\n");
    scene
        .golden(&["check", "own", "--policy", "policy.toml"])
        .exits(1)
        .prints("+ ask the user about #1 bash");
    scene.write("policy.toml", "ask = [\"tool:bsh\"]\n");
    scene.golden(&["check", "--policy", "policy.toml"]).exits(2).says("no tool `bsh`");
    scene.golden(&["check", "--tools", "bsh"]).exits(2).says("no tool `bsh`");
}

#[test]
fn update_accepts_a_change_and_never_invents_an_answer() {
    let scene = project([Turn::text("Done."), Turn::text("Done.")]);
    scene.config("check_retries = 1\n");
    scene.record("stubborn", &CHECK);
    let before = scene.read("goldens/stubborn.txt");

    scene.config("check_retries = 2\n");
    scene
        .golden(&["update"])
        .exits(1)
        .prints("needs re-recording")
        .prints("a further reply from the model");
    assert_eq!(scene.read("goldens/stubborn.txt"), before);

    scene.config("check_retries = 0\n");
    scene.golden(&["check"]).exits(1);
    assert_eq!(scene.read("goldens/stubborn.txt"), before);
    scene.golden(&["update"]).exits(0).prints("1 updated");
    scene.golden(&["check"]).exits(0);
}

#[test]
fn a_reworded_prompt_is_one_line_until_it_is_accepted() {
    let scene = project([fixing(), fixing()].concat());
    scene.write("AGENTS.md", "Keep to the style of the file.\n".repeat(3000));
    scene.record("one", &CHECK);
    scene.record("two", &CHECK);
    scene.write("AGENTS.md", "Be brief.\n");
    let report =
        "reworded: prompt system (only --live-model shows the effect)\n2 goldens: 2 passed\n";
    assert_eq!(scene.golden(&["check"]).exits(0).stdout, report);
    scene.golden(&["update"]).exits(0);
    assert_eq!(scene.golden(&["check"]).exits(0).stdout, "2 goldens: 2 passed\n");
}

#[test]
fn live_tools_run_on_a_copy_and_compare_checks_and_files() {
    let scene = project([bash("sh node_modules/tool/stamp >> state"), Turn::text("Done.")]);
    scene.write("node_modules/tool/stamp", "echo fixed by version 1");
    scene.write(".gitignore", "node_modules\n");
    if !scene.commit() {
        return;
    }
    scene.record("stamp", &CHECK);
    scene.write("state", "the user's own\n");
    let (before, live) = (scene.read("state"), ["check", "--live-tools"]);
    scene.golden(&live).exits(0);

    scene.write("node_modules/tool/stamp", "echo fixed by version 2");
    scene.golden(&["check"]).exits(0);
    scene
        .golden(&live)
        .exits(1)
        .prints("other files")
        .prints("a/state")
        .prints("+ +fixed by version 2");
    scene.golden(&["update", "--live-tools"]).exits(0).prints("1 updated");
    scene.golden(&live).exits(0);
    scene.golden(&["check"]).exits(0);

    scene.write("node_modules/tool/stamp", "echo still broken");
    scene.golden(&live).exits(1).prints("changed at line 9: the check now fails");
    assert_eq!((scene.read("state"), scene.fake.requests().len()), (before, 2));
}

#[test]
fn a_project_in_a_subfolder_starts_from_the_commit_too() {
    let scene = Scene::script(fixing());
    scene.write("app/state", "broken\n");
    scene.write("app/large", "A committed line.\n");
    if !scene.commit() {
        return;
    }
    scene.write("app/test.sh", "grep -q fixed state && test -f large\n");
    scene.record("app", &[CHECK, ["--cwd", "app"]].concat());
    assert!(!scene.read("goldens/app.toml").contains("A committed line"));
    scene.golden(&["check", "--live-tools"]).exits(0);

    scene.sh("rm -rf .git; git init -q");
    scene.golden(&["check", "--live-tools"]).exits(1).prints("fetch the whole history");
}

#[test]
fn a_live_model_gets_a_pass_rate_and_a_cost() {
    let mut runs = 0;
    let fake = Fake::with(move |request| {
        runs += usize::from(request.replies() == 0);
        let turn = if request.replies() == 0 && runs != 3 {
            bash("echo fixed > state")
        } else {
            Turn::text("Done.")
        };
        turn.usage(900, 100)
    });
    let scene = Scene::new(Protocol::Chat, fake);
    scene.write("test.sh", "grep -q fixed state\n");
    if !scene.commit() {
        return;
    }
    scene.config("check_retries = 0\n");
    scene.record("fix", &CHECK);
    let live = ["check", "--live-model", "4", "--price", "10,10", "--json"];
    let report = scene.golden(&live).exits(1).json();
    assert_eq!(
        (&report["pass_rate"], &report["tokens"], &report["cost_usd"]),
        (&json!(0.75), &json!(7000), &json!(0.07))
    );
    let failed = &report["goldens"][0]["runs"][1];
    assert_eq!(failed["status"], "check_failed");
    scene.run(&["replay", failed["run"].as_str().unwrap()]).exits(0);
    scene
        .golden(&["check", "--live-model", "2"])
        .exits(0)
        .prints("fix: passed: 2 of 2 runs passed (100%)");
}

#[test]
fn junit_and_json_have_each_verdict_and_text_stays_text() {
    let scene = project([bash("echo '<b>\u{1b}[2J]]>&' fixed >> state"), Turn::text("Done.")]);
    scene.record("odd", &[]);
    scene.write("goldens/torn.toml", "version = 1\ngoal = \n");
    let report =
        scene.golden(&["check", "--tools", "read", "--json", "--junit", "out.xml"]).exits(1).json();
    assert_eq!(report["ok"], false);
    assert_eq!(
        (&report["goldens"][0]["verdict"], &report["goldens"][0]["line"]),
        (&json!("changed"), &json!(4))
    );
    assert!(report["goldens"][1]["message"].as_str().unwrap().contains("torn.toml: line 2"));
    let xml = scene.read("out.xml");
    assert!(xml.contains(r#"tests="2" failures="1" errors="1""#), "{xml}");
    assert!(xml.contains(r"&lt;b&gt;\u{1b}[2J]]&gt;&amp;"), "{xml}");
}

#[test]
fn a_golden_cannot_widen_a_run_or_pass_by_being_absent() {
    let scene = project(fixing());
    scene.golden(&["check"]).exits(2).says("cannot read goldens");
    scene.record("fix", &CHECK);
    scene.golden(&["add", "--last", "--name", "fix"]).exits(2).says("is there already");
    scene.golden(&["add", "--last", "--name", "../fix"]).exits(2).says("give a --name");
    scene.golden(&["check", "fax"]).exits(2).says("no golden named `fax`");

    let honest = scene.read("goldens/fix.toml");
    for (old, new, cause) in [
        ("[flags]", "[flags]\npass_env = [\"OPENAI_API_KEY\"]", "cannot set `pass_env`"),
        ("[files]", "[files]\nborrows = [\"../home\"]", "not a path within the project"),
        ("[files]", "[files]\ncommit = \"x; touch pwned\"", "commit"),
        ("version = 1", "version = 2\nnovelty = 1", "newer flynn"),
    ] {
        scene.replace("goldens/fix.toml", old, new);
        scene.golden(&["check", "--live-tools"]).exits(1).prints("broken").prints(cause);
        scene.write("goldens/fix.toml", &honest);
    }
    fs::remove_file(scene.path("goldens/fix.txt")).unwrap();
    scene.golden(&["check"]).exits(1).prints("fix.txt is not there");
    scene.golden(&["add", "--last", "--name", "fix", "--replace", "--files", "none"]).exits(0);
    scene.golden(&["check", "--live-tools"]).exits(1).prints("skipped: it has no files");
}

#[test]
fn a_golden_cannot_lift_the_limits_of_a_live_model() {
    let scene = project([bash("true"), bash("echo fixed >> state"), Turn::text("Done.")]);
    if !scene.commit() {
        return;
    }
    let run = scene
        .goal(&[&CHECK[..], &["--max-turns", "1", "--max-cost", "90", "--json"]].concat())
        .id();
    scene.run(&["resume", &run, "--max-turns", "50", "--max-cost", "500"]).exits(0);
    scene.golden(&["add", &run]).exits(0).prints("max_cost = 90.0");

    scene.golden(&["check", "--live-tools"]).exits(0);
    scene.golden(&["check", "--live-tools", "--max-turns", "1"]).exits(1);
    scene
        .golden(&["check", "--live-model", "--max-cost", "0.0001"])
        .exits(1)
        .prints("out_of_budget");
    scene.config("max_cost = 0.0001\n");
    scene.golden(&["check", "--live-model"]).exits(1).prints("out_of_budget");
    assert_eq!(scene.fake.requests().len(), 3);
}

#[test]
fn a_fresh_golden_passes_live_and_holds_no_other() {
    let work = "sed -i 's/= postgres$/= postgres # ok/' db.ini; git diff main --stat; git commit -qam Edit; echo '++ fixed' >> state";
    let turns = [bash(work), Turn::text("Done.")];
    let scene = project([turns.clone(), turns].concat());
    scene.write("db.ini", "url = postgres://user:pass@localhost\ndriver = postgres\n");
    scene.write(".gitignore", ".env\n");
    scene.write(".env", "POSTGRES_PASSWORD=postgres\n");
    if !scene.commit() {
        return;
    }
    assert_eq!(scene.record("one", &CHECK)["secrets_removed"], 0);
    scene.record("two", &CHECK);
    assert!(!scene.read("goldens/two.toml").contains("one.toml"));
    scene.sh("git checkout -qb other");
    assert_eq!(scene.golden(&["check", "--live-tools"]).exits(0).stdout, "2 goldens: 2 passed\n");

    scene
        .golden(&["update", "--verify", "true"])
        .exits(1)
        .prints("another check than was recorded");
    scene.replace("goldens/one.toml", "+++ fixed", "+++ other");
    scene.golden(&["check", "--live-tools"]).exits(1).prints("other files");
}

#[test]
fn the_project_s_own_rules_are_checked_and_taking_one_away_shows() {
    let read = Turn::call("read", json!({"path": "../docs/a"}));
    let scene = project([read].into_iter().chain(fixing()));
    scene.write("../docs/a", "");
    let rules = "allow = ['command:echo', 'command:>>', 'read:../docs']";
    scene.write(".flynn/config.toml", format!("autonomy = 'ask'\n{rules}\n"));
    scene.run(&["trust", "--yes"]).exits(0);
    assert_eq!(scene.record("fix", &CHECK)["differs"], false);
    scene.run(&["trust", "--revoke"]).exits(0);
    scene.golden(&["check"]).exits(0);
    scene.write(".flynn/config.toml", "autonomy = 'ask'\n");
    scene.golden(&["check"]).exits(1).prints("+ refuse #1 read: /__above1__/docs/a");
}
