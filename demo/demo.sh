#!/bin/sh
# The whole job, from a crash to its backtrace, and from a month of crashes to a list of bugs. It
# uses a temporary folder and a server on loopback, and leaves neither behind. On a terminal, the
# server runs until Ctrl-C.
#
# Usage: demo.sh BUILD_FOLDER
set -eu

PATH=$(cd "$1" && pwd):$PATH
source=$(cd "$(dirname "$0")" && pwd)
. "$source/common.sh"
work=$(mktemp -d)
server=

clean_up() {
	trap '' HUP INT TERM
	if [ -n "$server" ] && kill "$server" 2>/dev/null; then
		wait "$server" || true
	fi
	rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM

start_server() {
	echo '$ unspoold --data data --listen 127.0.0.1:0 &'
	: >server.log
	unspoold --data data --listen 127.0.0.1:0 2>>server.log &
	server=$!
	for _ in $(seq 600); do
		url=$(grep -o 'listening on http://[0-9.:]*' server.log) && return
		kill -0 "$server" 2>/dev/null || break
		sleep 0.1
	done
	cat server.log >&2
	echo "The server did not start." >&2
	exit 1
}

serve_until_interrupted() {
	trap 'echo; exit 0' INT
	link=$(cat data/sign-in-link 2>/dev/null) || true
	say "The server is still running. Ctrl-C stops it, and removes its data."
	echo "Its admin token is in $work/data/admin-token"
	echo "Open ${link:-$UNSPOOL_URL}"
	wait "$server" || {
		cat server.log >&2
		exit 1
	}
}

# Settings meant for a real server must not steer this one, nor a proxy come between.
for name in $(env | sed -n 's/^\(UNSPOOL_[A-Z0-9_]*\)=.*/\1/p'); do
	unset "$name"
done
export no_proxy=127.0.0.1
ulimit -c 0
cd "$work"

say "Start a server. It writes its first token into its data folder."
start_server
echo "$url"
UNSPOOL_URL=${url#listening on } UNSPOOL_TOKEN=$(cat data/admin-token)
export UNSPOOL_URL UNSPOOL_TOKEN

say "Build a program as for a release: optimised, and without frame pointers."
cp "$source/ledger.c" .
show ${CC:-cc} -O2 -g -fomit-frame-pointer -D_GNU_SOURCE -pthread -o ledger ledger.c

say "Run it. It crashes."
show unspool run --no-submit --output ledger.dmp --annotate version=1.0 -- ./ledger || test -f ledger.dmp

say "Give the server the program, and the C library that it ran on."
libc=$(libc_of ledger)
show unspool symbols upload ledger "$libc"
libc_debug=$(debug_file_of "$libc")
if [ -f "$libc_debug" ]; then
	say "This machine has libc's debug file too, which names its inner functions."
	show unspool symbols upload "$libc_debug"
fi

say "Send the crash."
show unspool submit ledger.dmp

sh "$source/fill.sh"

if [ -t 1 ]; then
	serve_until_interrupted
fi
