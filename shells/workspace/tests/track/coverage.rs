//! What a snapshot holds, and what it leaves out.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;

use flynn_workspace::Tracker;

use crate::project::Project;

#[test]
fn generated_folders_go_by_what_git_makes_of_them() {
    for mut it in Project::both() {
        for path in ["node_modules/a", "__pycache__/a", "env/pyvenv.cfg", "tagged/CACHEDIR.TAG"] {
            it.write(path, "");
        }
        ["target/a", "vendor/a", "a.o"].iter().for_each(|path| it.write(path, ""));
        let unambiguous = [
            ("node_modules", "dependencies"),
            ("__pycache__", "build output"),
            ("env", "dependencies"),
            ("tagged", "build output"),
        ];
        it.expect(&unambiguous);
        it.expect(&[("target/a", "covered"), ("vendor/a", "covered"), ("a.o", "covered")]);

        fs::create_dir(it.path(".git")).unwrap();
        it.expect(&unambiguous.map(|(path, _)| (path, "covered")));

        it.write(".gitignore", "*\n!ballast");
        it.expect(&unambiguous);
        it.expect(&[("target", "build output"), ("vendor", "dependencies")]);
        it.expect(&[("a.o", "build output")]);
    }
}

#[test]
fn a_marker_counts_when_it_comes_and_when_it_goes() {
    let mut it = Project::watched();
    it.write("CACHEDIR.TAG", "");
    it.write("cache/a", "");
    it.expect(&[("cache/a", "covered")]);
    it.write("cache/CACHEDIR.TAG", "");
    it.expect(&[("cache", "build output")]);
    fs::remove_file(it.path("cache/CACHEDIR.TAG")).unwrap();
    it.expect(&[("cache/a", "covered")]);
}

#[test]
fn secrets_and_small_ignored_files_are_private() {
    let mut it = Project::tiny();
    it.write(".gitignore", "local*\nnotes/\n!notes/a");
    let private = [".env", ".env.prod", "a/tls.pem", "B.KEY", "id_rsa", "local", "notes/a"];
    let public = [".env.example", ".env.prod.sample", "id_rsa.pub", "key", "monkey"];
    private.iter().chain(&public).for_each(|path| it.write(path, ""));
    symlink("anywhere", it.path("local-link")).unwrap();
    it.sparse("local-fits", 1 << 20);
    it.sparse("local-large", (1 << 20) + 1);
    it.expect(&private.map(|path| (path, "private")));
    it.expect(&public.map(|path| (path, "covered")));
    it.expect(&[("local-link", "private"), ("local-fits", "private")]);
    it.expect(&[("local-large", "too large")]);
}

#[test]
fn an_ignored_folder_is_judged_again_as_it_grows_and_shrinks() {
    let mut it = Project::tiny();
    it.write(".gitignore", "data");
    it.fill("data/in", 999);
    it.expect(&[("data/in/0", "private")]);
    it.write("data/in/more", "");
    it.expect(&[("data", "too large")]);
    assert!(it.tracker.is_unchanged());
    fs::remove_file(it.path("data/in/0")).unwrap();
    it.expect(&[("data/in/more", "private")]);
    it.sparse("data/in/more", 16 << 20);
    it.expect(&[("data", "too large")]);
    it.sparse("data/in/more", 2 << 20);
    it.expect(&[("data/in/more", "too large"), ("data/in/1", "private")]);
}

#[test]
fn huge_special_and_deep_things_are_left_out() {
    let mut it = Project::tiny();
    it.sparse("huge", 20 << 30);
    it.sparse("large", (32 << 20) + 1);
    let _socket = UnixListener::bind(it.path("socket")).unwrap();
    let deepest = ["d"; 64].join("/");
    it.write(&format!("{deepest}/file"), "");
    it.write(&format!("{deepest}/d/file"), "");
    it.expect(&[
        ("huge", "too large"),
        ("large", "too large"),
        ("socket", "not a regular file"),
        (&format!("{deepest}/file"), "covered"),
        (&format!("{deepest}/d"), "too large"),
    ]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_fifo_is_not_opened_even_as_an_ignore_file() {
    let mut it = Project::tiny();
    rustix::fs::mkfifoat(rustix::fs::CWD, it.path(".gitignore"), 0o644.into()).unwrap();
    it.expect(&[(".gitignore", "not a regular file")]);
}

#[test]
fn nothing_is_read_through_a_link() {
    for mut it in Project::both() {
        it.write("../outside/rules", "*");
        it.write("a/rules", "");
        it.nodes();
        it.rename("a", "b");
        symlink("../outside", it.path("a")).unwrap();
        symlink("../outside/rules", it.path(".gitignore")).unwrap();
        it.expect(&[("a", "covered"), ("a/rules", "absent"), ("b/rules", "covered")]);
    }
}

#[test]
fn what_cannot_be_read_is_left_out_until_it_can() {
    for mut it in Project::both() {
        ["file", "folder/a"].iter().for_each(|path| it.write(path, ""));
        it.nodes();
        let set = |it: &Project, mode| {
            for path in ["file", "folder"] {
                fs::set_permissions(it.path(path), Permissions::from_mode(mode)).unwrap();
            }
        };
        set(&it, 0);
        // The superuser reads anything.
        let expected = if fs::read(it.path("file")).is_ok() { "covered" } else { "unreadable" };
        it.expect(&[("file", expected), ("folder", expected)]);
        set(&it, 0o700);
        it.expect(&[("file", "covered"), ("folder/a", "covered")]);
    }
}

#[test]
fn the_store_can_be_left_out() {
    let mut it = Project::tiny();
    it.fill("home/store", 3);
    it.fill("home/other", 2);
    it.tracker = Tracker::new(it.root.clone()).leaving_out(it.path("home/store"));
    assert_eq!(it.reads(), 2);
}
