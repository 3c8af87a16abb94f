//! The codecs and the catalog, through their public API.

#![cfg(test)]

mod catalog;
mod failures;
mod properties;
mod requests;
mod setup;
mod streams;
mod support;
