# What demo.sh and fill.sh share.

say() {
	printf '\n# %s\n' "$1"
}

show() {
	printf '$ %s\n' "$*"
	"$@"
}

libc_of() {
	ldd "$1" | sed -n 's/.*libc\.so.* => \(.*\) (.*/\1/p'
}

# Where it would be; it may not be installed.
debug_file_of() {
	readelf -n "$1" | sed -n 's|.*Build ID: \(..\)\(.*\)|/usr/lib/debug/.build-id/\1/\2.debug|p'
}
