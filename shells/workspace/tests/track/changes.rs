//! Changes that are easy to miss.

use std::fs;
use std::io::Write;

use crate::project::{Project, settle};

#[test]
fn a_root_that_vanishes_is_empty_until_it_is_made_again() {
    for mut it in Project::both() {
        it.write("a", "");
        it.changed();
        // Nothing that is watched hears of this.
        fs::rename(it.root.parent().unwrap(), it.root.parent().unwrap().with_file_name("x"))
            .unwrap();
        assert!(it.changed().is_empty());
        it.write("b", "");
        assert_eq!(it.changed().len(), 1);
        fs::remove_dir_all(&it.root).unwrap();
        it.write("c", "");
        it.changed();
        it.write("d", "");
        assert_eq!(it.changed().len(), 2);
    }
}

#[test]
fn folders_that_swap_places_are_still_followed() {
    let mut it = Project::watched();
    it.write("a/in/file", "a");
    it.write("b/in/file", "b");
    it.changed();
    [("a", "c"), ("b", "a"), ("c", "b")].iter().for_each(|(from, to)| it.rename(from, to));
    it.changed();
    for path in ["a/in/file", "b/in/file"] {
        it.write(path, "new");
        it.changed();
    }
}

#[test]
fn a_writer_that_keeps_its_file_open_is_followed() {
    for mut it in Project::both() {
        let mut file = fs::File::create(it.path("log")).unwrap();
        for _ in 0..3 {
            file.write_all(b"line\n").unwrap();
            it.changed();
        }
    }
}

#[test]
fn a_write_under_one_name_shows_under_the_others() {
    for mut it in Project::both() {
        it.write("a/first", "one");
        it.write("../outside", "one");
        fs::hard_link(it.path("../outside"), it.path("shared")).unwrap();
        settle();
        it.changed();
        fs::hard_link(it.path("a/first"), it.path("second")).unwrap();
        for (path, content) in [("second", "two"), ("second", "six"), ("../outside", "ten")] {
            it.write(path, content);
            it.changed();
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_change_that_overflows_the_queue_is_found() {
    let mut it = Project::watched();
    // The kernel merges an event only with the one before it.
    let mut files = ["a", "b"].map(|name| fs::File::create(it.path(name)).unwrap());
    it.changed();
    let room = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    for n in 0..=room.trim().parse::<usize>().unwrap() {
        files[n % 2].write_all(b".").unwrap();
    }
    it.write("ballast/0", "lost");
    it.write("new/file", "lost");
    it.changed();
    it.write("new/file", "heard");
    it.changed();
}
