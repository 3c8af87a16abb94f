//! Everyday tools in real runs, with default settings. The sandbox's own tests try them in each tier.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use flynn_fake::Turn;
use serde_json::json;

use crate::scene::{Ran, Scene, bash};

/// The system's programs and the toolchain itself: version managers need the real home.
fn search_path() -> String {
    format!("{}:/usr/bin:/bin", Path::new(env!("CARGO")).parent().unwrap().display())
}

/// Whether this host can run the test.
fn has(needs: &str) -> bool {
    let found = Command::new("sh").args(["-c", needs]).env("PATH", search_path()).output();
    let has = found.unwrap().status.success();
    assert!(has || std::env::var_os("FLYNN_TEST_ALL_TIERS").is_none(), "`{needs}` fails");
    has
}

/// Each call must succeed, and none may be asked about, denied anything or reverted.
#[track_caller]
fn all_work(scene: &Scene, flags: &[&str]) {
    let mut command = scene.command(&[&["goal", "Do the job.", "--json"], flags].concat());
    let ran = Ran::of(command.env("PATH", search_path())).exits(0);
    let failed = ran
        .lines()
        .into_iter()
        .filter(|event| event["outcome"]["tool"]["result"]["is_error"] == true);
    assert_eq!(failed.count(), 0, "{:#?}", scene.results());
    assert_eq!(
        ["denied", "blocked", "reverted"].map(|key| ran.json()[key].clone()),
        [json!(0), json!([]), json!([])]
    );
}

fn script(commands: &[&str]) -> Scene {
    Scene::script(
        commands.iter().map(|it| bash(&format!("set -e\n{it}"))).chain([Turn::text("Done.")]),
    )
}

/// Serves a folder, by the last name in each path. It stands in for the user's own upstream proxy too.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let name = head.first().and_then(|line| line.split(' ').nth(1)?.rsplit('/').next());
            let body = std::fs::read(folder.join(name.unwrap_or_default())).unwrap_or_default();
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                body.len()
            );
            _ = stream.write_all(&body);
        }
    });
    address
}

#[test]
fn cargo_and_make_build_and_test() {
    if has("type cargo && type make && type cc") {
        let c = "echo 'int main(void) { return 0; }' > a.c; make a; ./a; rm -rf a target";
        all_work(
            &script(&["cargo init -q --name app --vcs none; cargo test -q --offline", c]),
            &[],
        );
    }
}

#[test]
fn npm_installs_from_a_granted_host_behind_the_user_s_proxy() {
    if !has("type npm && type tar") {
        return;
    }
    let install = "npm install --no-audit --no-update-notifier --fetch-retries 0 http://registry.invalid/dep.tgz; node -e 'require(\"dep\")'";
    let scene =
        Scene::script([bash(install), Turn::text("Done."), bash(install), Turn::text("Done.")]);
    scene.write("package.json", "{}");
    scene.write("../served/package/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    scene.sh("cd ../served; : > package/index.js; tar czf dep.tgz package");
    let upstream = format!("http://{}", serve(scene.path("../served")));
    let goal = |flags: &[&str]| {
        let mut command = scene.command(&[&["goal", "Install it.", "--json"], flags].concat());
        Ran::of(command.env("PATH", search_path()).env("http_proxy", &upstream)).exits(0).json()
    };
    assert_eq!(goal(&[])["blocked"], json!(["host:registry.invalid"]));
    assert!(!scene.path("node_modules/dep").exists());
    goal(&["--allow-host", "registry.invalid"]);
    assert!(scene.path("node_modules/dep/index.js").exists(), "{:?}", scene.results());
}

#[test]
fn pip_installs_in_a_venv_from_a_granted_local_server() {
    if !has("python3 -c 'import venv, ensurepip'") {
        return;
    }
    let mut scene = script(&[]);
    let address = serve(scene.path("../served"));
    scene.write(
        "../served/dep-1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
    );
    scene.write("../served/dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
    scene.sh("cd ../served; touch dep.py dep-1.dist-info/RECORD; PATH=/usr/bin:$PATH python3 -m zipfile -c dep-1-py3-none-any.whl dep.py dep-1.dist-info");
    let url =
        format!("http://{}/dep-1-py3-none-any.whl", address.replace("127.0.0.1", "localhost"));
    let install = format!(
        "python3 -m venv .venv; . .venv/bin/activate; pip install -q --no-index {url}; python -c 'import dep'"
    );
    scene.fake = script(&[&install]).fake;
    all_work(&scene, &["--allow-host", &address]);
}

#[test]
fn pytest_runs_multiprocessing_and_a_dev_server_is_reached_by_the_next_command() {
    if !has("python3 -c 'import pytest'") || !crate::authority::tiers().contains(&"full") {
        return;
    }
    let server = "python3 -u -m http.server 0 > log 2>&1 &";
    let client = "until port=$(grep -o 'port [0-9]*' log); do sleep 0.02; done
        python3 -c \"import urllib.request as it; assert b'Pool' in it.urlopen('http://localhost:${port#* }/test_a.py').read()\"";
    let scene = script(&["python3 -m pytest -q", server, client]);
    scene.write(
        "test_a.py",
        "from multiprocessing import Pool\ndef test():\n    assert Pool(2).map(abs, [-1]) == [1]\n",
    );
    all_work(&scene, &[]);
}

#[test]
fn git_commits_in_a_clone_a_subfolder_and_a_linked_worktree() {
    let commit =
        "echo $RANDOM >> f; git add -A; git commit -qm Work; test -z \"$(git status --porcelain)\"";
    let scene = Scene::script(
        [(); 3]
            .into_iter()
            .flat_map(|()| [bash(&format!("set -e; {commit}")), Turn::text("Done.")]),
    );
    scene.write("sub/f", "");
    if scene.commit() {
        scene.sh("git worktree add -q ../linked");
        [".", "sub", "../linked"].iter().for_each(|folder| all_work(&scene, &["--cwd", folder]));
        assert_eq!(scene.sh("git log --all --format=%s | grep -c Work"), "3\n");
    }
}
