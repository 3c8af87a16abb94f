//! A scripted model provider for flynn's tests.
