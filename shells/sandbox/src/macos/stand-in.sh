#!/bin/sh
# For tests: takes sandbox-exec's arguments, and confines nothing.
[ "$1" = -p ] || exit 64
shift 2
while [ "$1" = -D ]; do shift 2; done
[ "$1" = -- ] || exit 64
shift
LAUNCHED=yes exec "$@"
