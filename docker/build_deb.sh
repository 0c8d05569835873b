#!/bin/sh
# Builds the Debian packages from a copy of the sources, since Debian's tools want debian/ at the top
# and write beside it. Run it from the root.
#
# Usage: build_deb.sh VERSION OUTPUT_FOLDER
set -eu

version=$1 output=$2
tree=$output/unspool-$version
rm -rf "$output"
mkdir -p "$tree"
cp -R Makefile LICENSE README.md CONTRIBUTING.md api arch base demo docker docs packages server store \
	unwind "$tree"
tar -c --exclude node_modules clients tests/tools/packages.sh tests/*/*.mk | tar -x -C "$tree"
cp -R docker/debian "$tree"

# The last commit's time, so that the same sources give the same packages.
time=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
cat >"$tree/debian/changelog" <<END
unspool ($version) bookworm; urgency=medium

  * Unspool $version.

 -- $(sed -n 's/^Maintainer: //p' docker/debian/control)  $(date -u -R -d "@$time")
END

# make has checked for the tools themselves, which need not have come from Debian's packages.
(cd "$tree" && dpkg-buildpackage --build=binary --no-sign --no-check-builddeps)
rm -rf "$tree"
ls "$output"/*.deb
