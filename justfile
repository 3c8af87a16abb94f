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

# Play a range of simulator seeds
sim seeds="0..100000":
    cargo run --quiet --locked --profile sim -p flynn-sim -- run --seeds {{seeds}} --branches

# Check this project's goldens, or `update` them
golden action="check" *flags:
    cargo run --quiet --locked -p flynn -- --data-dir target/no-config golden {{action}} --dir golden/missions --cwd golden {{flags}}

# Plant known bugs, all or those named, and see the simulator catch each
planted *names:
    sim/planted/run {{names}}

# Try every interleaving of the shells' concurrent code
loom:
    RUSTFLAGS="--cfg flynn_loom" cargo test --locked --target-dir target/loom --lib -p flynn-driver -p flynn-store -p flynn-workspace interleavings

# Kill the binary and stop its store from growing, over this many missions
chaos rounds="10":
    FLYNN_CHAOS_ROUNDS={{rounds}} cargo test -p flynn --test cli chaos -- --nocapture

# The same on a small file system that is really filled; needs user namespaces
chaos-disk rounds="4":
    mkdir -p target/small-disk
    unshare --user --map-root-user --mount sh -c 'mount -t tmpfs -o size=4m none target/small-disk && FLYNN_CHAOS_DISK=$PWD/target/small-disk "$0" chaos {{rounds}}' '{{just_executable()}}'

# Reach a verified goal with a real model behind an OpenAI-compatible server
local-model url="http://127.0.0.1:8080/v1":
    FLYNN_TEST_BASE_URL={{url}} cargo test -p flynn --test cli local_model -- --ignored --nocapture

# Fuzz one of step, stream, tool_arguments, config, command, egress, entry, golden, guard and record
fuzz target seconds="300":
    cargo fuzz run {{target}} --sanitizer none --codegen-units 16 -- -max_total_time={{seconds}} -timeout=10 -len_control=0
