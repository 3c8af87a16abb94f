//! The vault, and where a key must never turn up.

use std::fs;

use flynn_fake::Turn;
use serde_json::json;

use crate::files::{Found, files};
use crate::pty::Pty;
use crate::scene::{Ran, Scene, bash};

const PLANTED: &str = "sk-planted-7Hq2Lw9xVb4Zk1Rt";

impl Scene {
    fn keep(&self, name: &str, passphrase: Option<&str>) -> Ran {
        self.write("../typed", format!("{PLANTED}\r\n"));
        let mut command = self.bare(&["auth", "set", name]);
        command.envs(passphrase.map(|it| ("FLYNN_VAULT_PASSPHRASE", it)));
        Ran::of(command.stdin(fs::File::open(self.path("../typed")).unwrap()))
    }
}

#[test]
fn a_planted_key_is_in_no_byte_of_the_store_an_export_the_logs_or_a_request() {
    for in_vault in [false, true] {
        let scene = Scene::script([
            bash(
                "env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n'; cat ../home/flynn/vault/*",
            ),
            bash("cat ../typed .env; cat ../typed >> notes; : > \"$(tr -d '\\r' < ../typed)\"; ls"),
            Turn::calls([("read", json!({"path": ".env"})), ("grep", json!({"pattern": "sk-"}))]),
            Turn::call(
                "write",
                json!({"path": ".env", "content": "KEY=[secret:openai]\nOTHER=[secret:OPENAI_API_KEY]"}),
            ),
            Turn::error(500, "server_error", &format!("Bad key {PLANTED}")),
            Turn::text(format!("It is {PLANTED}.")),
        ]);
        scene.keep("openai", Some("correct horse")).exits(0);
        scene.write(".env", format!("KEY={PLANTED}\n"));
        scene.write("AGENTS.md", format!("Use {PLANTED}."));
        let flynn = |args: &[&str]| {
            let (name, value) = if in_vault {
                ("FLYNN_VAULT_PASSPHRASE", "correct horse")
            } else {
                ("OPENAI_API_KEY", PLANTED)
            };
            Ran::of(scene.bare(args).env(name, value)).exits(0)
        };
        let mut said =
            vec![flynn(&["goal", &format!("Print {PLANTED}"), "--verify", "cat .env", "--json"])];
        assert!(scene.results()[1].contains("KEY=[secret:"), "{:?}", scene.results());
        assert_eq!(scene.read(".env"), format!("KEY={PLANTED}\n"));
        said.push(flynn(&["replay", "--last", "--full"]));
        said.push(flynn(&["replay", "--last", "--html", "../home/page.html"]));
        said.push(flynn(&[
            "spine",
            "export",
            "--last",
            "--with-content",
            "--out",
            "../home/bundle",
        ]));

        for request in scene.fake.requests() {
            assert_eq!(request.header("authorization"), Some(&*format!("Bearer {PLANTED}")));
            assert!(!String::from_utf8_lossy(&request.body).contains(PLANTED));
        }
        assert!(
            said.iter().all(|ran| !ran.stdout.contains(PLANTED) && !ran.stderr.contains(PLANTED))
        );
        for (path, found) in
            files(&scene.root.join("home")).into_iter().chain(files(&scene.root.join("tmp")))
        {
            assert!(!matches!(found, Found::File(_, bytes) if bytes.contains(PLANTED)), "{path:?}");
        }
        // The snapshot has the user's own file all the same.
        flynn(&["fork", "--last", "--at", "3", "--into", "../fork"]);
        assert_eq!(scene.read("../fork/.env"), scene.read(".env"));
    }
}

#[test]
fn with_no_keychain_a_key_is_kept_in_a_file_and_a_variable_wins() {
    let scene = Scene::script([Turn::text("Done."), Turn::text("Done.")]);
    assert!(scene.keep("OpenAI", None).exits(0).stdout.contains("not encrypted"));
    Ran::of(&mut scene.bare(&["goal", "Go."])).exits(0);
    assert_eq!(scene.last_request().header("authorization"), Some(&*format!("Bearer {PLANTED}")));
    assert_eq!(
        scene.run(&["doctor", "--json"]).json()["keys"],
        json!([{"provider": "openai", "from": "OPENAI_API_KEY"}])
    );

    assert_eq!(scene.run(&["auth", "list", "--json"]).json()[0]["name"], "openai");
    assert!(!scene.run(&["auth", "set", "openai", PLANTED]).exits(2).stderr.contains(PLANTED));
    scene.run(&["auth", "remove", "openai"]).exits(0);
    scene.run(&["auth", "remove", "openai"]).exits(1);
    Ran::of(&mut scene.bare(&["goal", "Go."])).exits(2).says("flynn auth set");
}

#[test]
fn a_sealed_key_needs_its_passphrase_and_nothing_typed_is_echoed() {
    let scene = Scene::script([]);
    let Some((child, mut pty)) = Pty::spawn(&scene.bare(&["auth", "set", "openai"]), "") else {
        return;
    };
    let mut shown = pty.expect("openai: ");
    for keys in [PLANTED, "open sesame"] {
        pty.types(&format!("{keys}\n"));
        shown += &pty.expect(": ");
    }
    pty.types("open sesame\n");
    assert!(Ran::wait(child).exits(0).stdout.contains("sealed"));
    assert!(!shown.contains("planted") && !shown.contains("sesame"), "{shown}");

    Ran::of(&mut scene.bare(&["goal", "Go."])).exits(2).says("passphrase");
    Ran::of(scene.bare(&["goal", "Go."]).env("FLYNN_VAULT_PASSPHRASE", "wrong"))
        .exits(2)
        .says("passphrase");
    assert!(scene.fake.requests().is_empty());
}
