//! Ordinary work, with default settings and a home folder of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use flynn_sandbox::{Extras, Policy, Shell, Tier};

use crate::fixture::{NO_EXTRAS, World, block_on, policy_at, skip, text, text_with, tier};
use crate::host::{assert_passes, host_root, start_host};
use crate::network::proxy_listener;

/// Runs `test` in a host whose home is new, if the command `needs` succeeds there.
fn in_new_home(needs: &str, test: impl FnOnce(&Path)) {
    if let Some(root) = host_root() {
        return test(&root);
    }
    let world = World::new();
    // The system's programs and the toolchain itself: version managers need the real home.
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let path = format!("PATH='{}':/usr/local/bin:/usr/bin:/bin", toolchain.display());
    if !world.succeeds_unconfined(&format!("{path}; {needs}")) {
        return skip(&format!("`{needs}` fails on this host"));
    }
    if !world.shell().has_sockets() {
        return skip("ordinary work, as the broker cannot run");
    }
    for folder in ["home/.cache", "home/.npm", "home/.cargo"] {
        fs::create_dir(world.path(folder)).unwrap();
    }
    world.write("home/.npmrc", "//registry.invalid/:_authToken=secret");
    world.write("home/.cargo/credentials.toml", "[registry]\ntoken = 'secret'");
    assert_passes(start_host(&world, &format!("{path} exec")));
}

fn unconfined(root: &Path) -> Shell {
    Shell::new(Policy { tier: Some(Tier::Unconfined), ..policy_at(root) }).unwrap()
}

/// Runs `work` confined, and checks that the home folder is as it was.
fn leaving_home_alone(root: &Path, work: impl FnOnce(&Shell)) {
    let outside = unconfined(root);
    let list = || text(&outside, "(find ~; find ~ -type f -exec cksum {} +) | sort");
    let before = list();
    work(&Shell::new(policy_at(root)).unwrap());
    assert_eq!(list(), before);
}

fn works(needs: &str, script: &str) {
    in_new_home(needs, |root| {
        leaving_home_alone(root, |shell| drop(text(shell, &format!("set -e\n{script}"))));
    });
}

/// Plays a proxy that answers every request itself, from `folder`.
fn proxy(listener: TcpListener, folder: PathBuf) -> Extras {
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let name = head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
            let body = fs::read(folder.join(name)).unwrap();
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    Extras { env: vec![("http_proxy".into(), url)], ..Extras::default() }
}

const REGISTRY: &str = r#"set -e
    mkdir ../registry src; touch src/lib.rs
    printf '[package]\nname = "app"\nedition = "2021"\n[workspace]\n[dependencies]\ncached = "1"\n' > Cargo.toml
    printf '[source]\ncrates-io.replace-with = "test"\ntest.registry = "sparse+http://registry.invalid/"' > ~/.cargo/config.toml
    cd ../registry
    echo '{"dl": "http://registry.invalid/{crate}.crate"}' > config.json
    for name in cached fresh; do
        mkdir -p $name-1.0.0/src; touch $name-1.0.0/src/lib.rs
        printf '[package]\nname = "%s"\nversion = "1.0.0"' $name > $name-1.0.0/Cargo.toml
        tar czf $name.crate $name-1.0.0
        sum=$(sha256sum < $name.crate | cut -c-64)
        printf '{"name":"%s","vers":"1.0.0","deps":[],"features":{},"cksum":"%s"}' $name $sum > $name
    done
    cd ../work; cargo fetch"#;

#[test]
fn cargo_builds_with_a_cached_dependency_and_fetches_a_new_one() {
    in_new_home("type cargo tar gzip sha256sum", |root| {
        let (outside, files) = (unconfined(root), root.join("registry"));
        text_with(&outside, REGISTRY, &proxy(proxy_listener(&outside), files.clone()));
        leaving_home_alone(root, |shell| {
            text(shell, "cargo check --offline && ! grep secret ~/.cargo/credentials.toml");
            let online = proxy(proxy_listener(shell), files);
            text_with(shell, "echo 'fresh = \"1\"' >> Cargo.toml && cargo fetch", &online);
        });
        // As when the run is resumed.
        leaving_home_alone(root, |shell| drop(text(shell, "cargo check --offline")));
    });
}

#[test]
fn npm_installs_a_package() {
    works(
        "type npm node tar",
        r#"mkdir package; echo '{"name": "dep", "version": "1.0.0"}' > package/package.json
        echo 'console.log(require("os").networkInterfaces())' > package/index.js
        tar czf dep.tgz package; echo '{}' > package.json
        npm install --offline --no-audit --no-update-notifier ./dep.tgz
        node -e 'require("dep")'"#,
    );
}

#[test]
fn pip_installs_in_a_venv() {
    works(
        "python3 -c 'import venv, ensurepip'",
        r#"python3 -m venv --without-pip venv
        mkdir dep-1.dist-info; touch dep.py dep-1.dist-info/RECORD
        printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' > dep-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > dep-1.dist-info/WHEEL
        python3 -m zipfile -c dep-1-py3-none-any.whl dep.py dep-1.dist-info; rm -r dep.py dep-1.dist-info
        # The pip that a venv starts with, run from its wheel, since unpacking it takes seconds.
        pip=$(find /usr/share/python-wheels /usr/{,local/}lib/python3*/ensurepip -name 'pip-*.whl' | head -1)
        venv/bin/python $pip/pip install --no-index --disable-pip-version-check dep-1-py3-none-any.whl
        venv/bin/python -c 'import dep'"#,
    );
}

#[test]
fn a_cache_can_be_written_and_lasts() {
    in_new_home("true", |root| {
        fs::write(root.join("home/.cache/old"), "old").unwrap();
        leaving_home_alone(root, |shell| {
            text(
                shell,
                "c=${XDG_CACHE_HOME:-~/.cache}; mkdir -p $c/pip; echo new > $c/pip/a; rm -f $c/old",
            );
            assert_eq!(text(shell, "cat ${XDG_CACHE_HOME:-~/.cache}/*/a"), "new\n");
        });
    });
}

#[test]
fn make_builds_in_parallel_with_asan() {
    works(
        "type make && echo 'int main() {}' | cc -fsanitize=address -xc - && ./a.out",
        r"echo 'int main(void) { return 0; }' | tee a.c > b.c
        printf 'CFLAGS = -fsanitize=address\nall: a b\n\t./a && ./b\n' > Makefile; make -j2",
    );
}

#[test]
fn the_jvm_starts() {
    works("type java", "java -Xmx64g -version");
}

#[test]
fn pytest_runs_a_test_with_a_terminal() {
    works(
        "python3 -c 'import pytest'",
        "printf 'import os\ndef test(tmp_path): assert os.isatty(os.openpty()[1])' > test_a.py
        python3 -m pytest",
    );
}

#[test]
fn git_commits_in_a_clone_and_in_a_linked_worktree() {
    in_new_home("type git", |root| {
        let commit =
            "touch $RANDOM$RANDOM && git add -A && git commit -qm change && git status --porcelain";
        let identity =
            "git config --global user.name a; git config --global user.email a@a.invalid";
        text(&unconfined(root), &format!("{identity}; git init -q"));
        leaving_home_alone(root, |shell| {
            assert_eq!(text(shell, "true; git status --porcelain"), "");
            assert_eq!(text(shell, commit), "");
        });
        text(&unconfined(root), "git worktree add -q ../linked");
        let (workspace, writable) = (root.join("linked"), vec![root.join("work/.git")]);
        let shell = Shell::new(Policy { workspace, writable, ..policy_at(root) }).unwrap();
        assert_eq!(text(&shell, commit), "");
    });
}

#[test]
fn a_dev_server_is_reached_by_the_next_command() {
    in_new_home("type node", |root| {
        let shell = Shell::new(policy_at(root)).unwrap();
        let server = r#"node -e 's = http.createServer((_, it) => it.end("page"))
            s.listen(0, () => fs.writeFileSync("port", `${s.address().port}`))'"#;
        block_on(shell.start_job(server, &NO_EXTRAS)).unwrap();
        let client = r#"until [ -s port ]; do sleep 0.02; done
            node -e "http.get('http://localhost:$(cat port)', it => it.pipe(process.stdout))""#;
        assert_eq!(text(&shell, client), "page");
    });
}

#[test]
fn python_multiprocessing_works() {
    let manager = "with m.Manager() as it: assert it.list([1])[0] == 1";
    // A pool needs semaphores, and the basic tier has no /dev/shm to keep them in.
    let pool = if tier() == Tier::Full { "assert m.Pool(2).map(abs, [-1]) == [1]" } else { "" };
    works("type python3", &format!("python3 -c 'import multiprocessing as m\n{manager}\n{pool}'"));
}

#[test]
fn a_command_can_make_a_terminal() {
    let world = World::with_probe();
    let shell = world.shell();
    if shell.has_sockets() {
        text(&shell, "./probe terminal");
    }
}
