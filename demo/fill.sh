#!/bin/sh
# Fills a server with a month of crashes from four releases of Shoebox, and triages some. Each dump
# is of a real crash, and is sent many times, with the dates and customers that month.awk makes up.
#
# Usage: fill.sh
#
# It needs `unspool` on PATH, UNSPOOL_URL and an admin's UNSPOOL_TOKEN. It makes the folder
# `shoebox` in the current one, and leaves the programs and the dumps there.
set -eu

source=$(cd "$(dirname "$0")" && pwd)
. "$source/common.sh"
versions=$(awk '$1 == "release" { print $2 }' "$source/month.txt")

compile() {
	output=$PWD/$1
	shift
	(cd "$source/shoebox" && ${CC:-cc} -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls \
		-fstack-protector-strong -U_FORTIFY_SOURCE -D_GNU_SOURCE -pthread \
		-fdebug-prefix-map="$PWD"=. -o "$output" "$@")
}

build_release() {
	mkdir "$1"
	cp libshoebox-exif.so "$1"
	compile "$1/shoebox" -DRELEASE="$(echo "$1" | tr -d .)" main.c catalog.c viewer.c \
		thumbnails.c -L"$PWD/$1" -lshoebox-exif -ldl -Wl,-rpath,'$ORIGIN'
	unspool symbols upload --product Shoebox --version "$1" "$1" >/dev/null
}

upload_libc() {
	libc=$(libc_of "$1")
	libc_debug=$(debug_file_of "$libc")
	[ -f "$libc_debug" ] || libc_debug=
	unspool symbols upload "$libc" ${libc_debug:+"$libc_debug"} >/dev/null
}

# Takes VERSION/ACTION, and fails unless it crashes. A small stack keeps an overflow's dump small.
capture() {
	unspool run --no-submit --output "$1.dmp" -- sh -c 'ulimit -s 128 && exec "$@"' sh \
		"${1%/*}/shoebox" "${1#*/}" >"$1.log" 2>&1 || true
	[ -f "$1.dmp" ]
}

# Zeroes the time in a minidump's header, so that each copy is dated by its import alone.
undate() {
	dd if=/dev/zero of="$1" bs=4 seek=5 count=1 conv=notrunc status=none
}

crashing_actions() {
	awk '$1 == "release" { version[++releases] = $2 }
	     $1 == "action" { for (r = 1; r <= releases; r++) if ($(2 + r) != "-") print version[r] "/" $2 }' \
		"$source/month.txt"
}

make_backlog() {
	dumps=
	for dump in $(crashing_actions); do
		# Not every CPU minds a division by zero.
		if capture "$dump"; then
			undate "$dump.dmp"
			dumps="$dumps $dump"
		else
			echo "Shoebox $dump did not crash here, and is left out." >&2
		fi
	done
	mkdir backlog
	awk -v folder=backlog -v now="$(date +%s)" -v dumps="$dumps" -f "$source/month.awk" \
		"$source/month.txt" >reports
	for dump in $dumps; do
		tee $(sed -n "s|^$dump \(.*\)|backlog/\1.dmp|p" reports) <"$dump.dmp" >/dev/null
	done
}

# Takes a signature, and then a verb of `unspool group` and what follows its id.
triage() {
	group=$(unspool top product:Shoebox "signature:$1" | awk 'NR == 2 { print $1 }')
	verb=$2
	shift 2
	unspool group "$verb" "$group" "$@" >/dev/null
}

ulimit -c 0
mkdir shoebox
cd shoebox

say "Build four releases of Shoebox, a photo library with bugs, and upload their symbols."
compile libshoebox-exif.so -shared -fPIC exif.c
compile libfilmgrain.so -shared -fPIC filmgrain.c
for version in $versions; do
	build_release "$version"
done
newest=$version
upload_libc "$newest/shoebox"
echo $versions

say "Crash them, and send the dumps as a month of reports from made-up customers."
make_backlog
unspool submit backlog >receipts
tail -n 1 receipts
rm -r backlog reports receipts

say "Triage some bugs. One was fixed in 2.4.0, so its next crash, in $newest, is a regression."
triage '*count_album*' resolve --in 2.5.0
triage scan_card note "The card was pulled out during the import."
triage scan_card ignore
triage journal_append assign storage
triage journal_append link https://bugs.example/shoebox/481
triage journal_append note "Nearly all are on exFAT, whose blocks are larger than a record."
triage close_export resolve --in 2.4.0
capture "$newest/cancel-export"
unspool submit --annotate product=Shoebox --annotate version="$newest" --annotate channel=stable \
	--annotate locale=en_GB --annotate filesystem=ext4 --annotate "gpu=AMD Radeon 780M" \
	--annotate install_id=7c1e52d4-90ab-4f36-a2d8-5b04e6c3f917 --annotate email=ann@example.com \
	--attach "$newest/cancel-export.log" "$newest/cancel-export.dmp" >/dev/null
show unspool top product:Shoebox

say "The symbols of one plug-in were held back. Upload this file, and its stacks mend:"
echo "$PWD/libfilmgrain.so"
