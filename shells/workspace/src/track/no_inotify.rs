//! Off Linux there are no notifications, so every snapshot rescans.

use std::ffi::OsStr;

use crate::disk::folder::Folder;

pub enum Inotify {}

impl Inotify {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn add(&self, _: &Folder) -> Option<i32> {
        match *self {}
    }

    pub fn remove(&self, _: i32) {
        match *self {}
    }

    pub fn drain(&self, _: usize, _: impl FnMut(Option<(i32, Option<&OsStr>)>)) -> bool {
        match *self {}
    }
}
