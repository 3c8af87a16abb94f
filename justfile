# List the recipes
default:
    @just --list

# Run every test
test:
    cargo test --workspace --locked

# Check formatting and lints
lint:
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --locked -- -D warnings

# Do all that CI does
ci:
    bash .ci/run

# Kill the binary at random moments and resume it, for this many runs
kill rounds="50":
    FLYNN_KILL_ROUNDS={{rounds}} cargo test -p flynn --test cli kill_9 -- --nocapture

# Reach a verified goal with a real model behind an OpenAI-compatible server
local-model url="http://127.0.0.1:8080/v1":
    FLYNN_TEST_BASE_URL={{url}} cargo test -p flynn --test cli local_model -- --ignored --nocapture
