#!/bin/sh
# Gathers the image's files from the Debian system that built the programs: those, what they load, and
# little else. There is no shell and no package manager. Run it from the root.
#
# Usage: gather_image.sh FOLDER
set -eu

image=$1
# curl is the health check, and cat reads the admin token.
tools="/usr/bin/curl /bin/cat"
# ldd cannot see these: the programs load the first three on first use, and libc the last.
loaded_later="libarchive.so.13 libcurl.so.4 libpq.so.5 libgcc_s.so.1"

mkdir -p "$image"/etc/ssl/certs "$image"/usr/bin "$image"/usr/lib "$image"/usr/lib64 \
	"$image"/usr/local/bin "$image"/usr/share/doc/unspool "$image"/var/lib/dpkg/status.d
ln -s usr/bin usr/lib usr/lib64 "$image"
install -d -m 1777 "$image"/tmp "$image"/var/tmp
install -s build/unspool build/unspoold "$image"/usr/local/bin
cp docker/debian/copyright "$image"/usr/share/doc/unspool

libraries=$(for name in $loaded_later; do realpath -s "$(cc -print-file-name="$name")"; done)
needed=$(ldd build/unspool build/unspoold $tools $libraries)
files=$(printf '%s\n' $tools $libraries $(echo "$needed" | grep -o '/[^ ]* (' | tr -d '(') | sort -u)
for file in $files; do
	install -D "$file" "$image$file"
done

# Each package's licence, and its version where a scanner looks for it.
for package in ca-certificates $(for file in $files; do
	real=$(realpath "$file")
	dpkg-query --search "$real" 2>/dev/null || dpkg-query --search "${real#/usr}"
done | cut -d: -f1 | sort -u); do
	install -D -m 644 "/usr/share/doc/$package/copyright" "$image/usr/share/doc/$package/copyright"
	dpkg-query --status "$package" >"$image/var/lib/dpkg/status.d/$package"
done
cp -RL /usr/share/common-licenses "$image"/usr/share
cp -L /etc/os-release /etc/debian_version "$image"/etc

# libcurl looks for the bundle in the first place, and libpq's OpenSSL in the second.
cp /etc/ssl/certs/ca-certificates.crt "$image"/etc/ssl/certs
mkdir "$image"/usr/lib/ssl
ln -s /etc/ssl/certs/ca-certificates.crt "$image"/usr/lib/ssl/cert.pem
echo 'hosts: files dns' >"$image"/etc/nsswitch.conf
printf '%s\n' root:x:0:0::/: unspool:x:7878:7878::/data: >"$image"/etc/passwd
printf '%s\n' root:x:0: unspool:x:7878: >"$image"/etc/group

# Apart, as it is copied with another owner. A new volume takes its owner from it.
install -d -m 700 "$image-data"
