# Gives cargo a home that it can write, which starts with what the user's own has downloaded.
# Seeding takes too long to do for every run, so it waits for the first use.
if [ "${CARGO_HOME:-$HOME/.cargo}" -ef "$theirs" ]; then
    if [ ! -d "$ours" ] && new=$(mktemp -d "$ours.XXXXXX"); then
        mkdir "$new/registry" "$new/git"
        # cargo rewrites indexes and repositories, and only ever reads a downloaded crate.
        cp -R "$theirs/registry/index" "$new/registry"
        cp -Rs "$theirs/registry/cache" "$new/registry"
        cp -R "$theirs/git/db" "$new/git"
        for name in config config.toml; do
            [ -f "$theirs/$name" ] && ln -s "$theirs/$name" "$new"
        done
        ln -sn "$new" "$ours" || rm -rf "$new"
    fi 2> /dev/null
    export CARGO_HOME="$ours"
fi
exec "$cargo" "$@"
