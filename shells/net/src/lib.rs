//! flynn's HTTP client.
