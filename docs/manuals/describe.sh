#!/bin/sh
# Prints the records of a program and of all its commands, from what each says to --help. The man
# pages and the completions are made from these, and so cannot drift from the programs.
#
# Usage: describe.sh PROGRAM
set -euf

program=$1
here=$(dirname "$0")

# Takes the words of a command. A verb that has no help of its own answers with its parent's.
describe() (
	help=$("$program" "$@" --help)
	records=$(printf '%s\n' "$help" | awk -f "$here/read_help.awk")
	name=$(printf '%s\n' "$records" | awk -F '\t' '$1 == "command" { print $2 }')
	[ "$name" = "${program##*/}${1+ $*}" ] || return 0
	printf '%s\n' "$records"
	for verb in $(printf '%s\n' "$records" | awk -F '\t' '$1 == "verb" { print $2 }'); do
		describe "$@" "$verb"
	done
)

describe
