#!/bin/sh
# The one list of what Unspool needs, by purpose, under Debian 12's names.
#
#     packages.sh check PURPOSE...      fails with the command that would get what is missing
#     packages.sh install PURPOSE...    gets it
#
# Each package comes with a test for what it provides, so one that came some other way counts.
set -eu

list() {
	need build gcc program "${CC:-cc}"
	need build libc6-dev header stdio.h
	need build libuv1-dev header uv.h
	need build node-llhttp test -f "${LLHTTP_SOURCE:-/usr/share/llhttp}/llhttp.c"
	need build libjansson-dev header jansson.h
	need build libsqlite3-dev header sqlite3.h
	need build libpq-dev header libpq-fe.h
	need build libelf-dev header gelf.h
	need build libiberty-dev header libiberty/demangle.h
	need build libdeflate-dev header libdeflate.h
	need build zlib1g-dev header zlib.h
	need build libzstd-dev header zstd.h
	need build liblzma-dev header lzma.h
	need build libarchive-dev header archive.h
	need build libcurl4-openssl-dev header curl/curl.h
	need build libssl-dev header openssl/evp.h
	need build libseccomp-dev header seccomp.h
	need build,lint nodejs program node
	need build,lint npm program npm

	need test,lint python3-venv python3 -c 'import ensurepip'
	need test,lint libcmocka-dev header stdarg.h stddef.h setjmp.h cmocka.h
	need test,lint,bench g++ program g++
	need test,lint clang program clang
	need test lld program ld.lld
	need test,bench binutils program readelf
	need test,bench gdb program gdb
	need test,bench libc6-dbg debian_package libc6-dbg
	need test,image curl program curl
	need test time test -x /usr/bin/time
	need test xz-utils program xz
	need test zstd program zstd
	need test bzip2 program bzip2
	need test lz4 program lz4
	need test zip program zip
	need test dpkg program dpkg-deb
	need test dwz program dwz
	need test debuginfod program debuginfod
	need test pkgconf program pkg-config
	need test mandoc program mandoc

	need large chromium program chromium
	# Each brings its C compiler, binutils and libraries. tests/system/targets.py has the same list.
	for triple in i686-linux-gnu aarch64-linux-gnu arm-linux-gnueabihf mips-linux-gnu \
		mipsel-linux-gnu mips64el-linux-gnuabi64 powerpc-linux-gnu powerpc64-linux-gnu \
		powerpc64le-linux-gnu riscv64-linux-gnu s390x-linux-gnu; do
		need large,fuzz "g++-$triple" program "$triple-g++"
	done
	need large libstdc++6-x32-cross test -f /usr/x86_64-linux-gnux32/lib/libstdc++.so.6
	need large nginx test -x /usr/sbin/nginx
	need large libnginx-mod-stream test -f /usr/lib/nginx/modules/ngx_stream_module.so
	need large openssl program openssl
	need large,bench postgresql sh -c 'ls /usr/lib/postgresql/*/bin/initdb'
	need large,fuzz qemu-user program qemu-aarch64
	need large gdb-multiarch program gdb-multiarch
	# Debian's plain rustc and cargo are too old for the Makefile's peers.
	need large,bench rustc-web rust_tool rustc
	need large,bench cargo-web rust_tool cargo
	need large,fuzz golang-go program go
	need large rpm program rpmbuild
	need large 7zip program 7zz
	need large gcab program gcab
	need large musl-tools program musl-gcc
	need large lldb program lldb
	need large llvm-runtime program lli
	need test,lint libunwind-dev header libunwind.h
	need large mono-mcs program mcs
	need large mono-runtime program mono
	need large mono-runtime-dbg debian_package mono-runtime-dbg
	need large default-jdk-headless program javac
	need large,sanitize llvm program llvm-symbolizer
	need large,fuzz valgrind program valgrind
	need large,bench elfutils program eu-stack

	need large zsh program zsh
	need large fish program fish

	need image make program make
	need image ca-certificates debian_package ca-certificates

	need deb,soak build-essential debian_package build-essential
	need deb,soak debhelper program dh
	need soak lintian program lintian
	need soak debootstrap test -x /usr/sbin/debootstrap
	need soak systemd program systemd-analyze
	need soak systemd-container program systemd-nspawn
	need soak buildah program buildah
	need soak git program git
	need soak iproute2 program ip

	need soak llvm-19 program llvm-symbolizer-19
	need soak,bench librbd1-dbg debian_package librbd1-dbg

	need large,sanitize libclang-rt-14-dev debian_package libclang-rt-14-dev

	need lint clang-format program clang-format
	need lint clang-tidy program clang-tidy
	need lint rustfmt-web rustfmt --edition 2024 --version

	need bench python3 program python3
	need bench llvm-14 program llvm-gsymutil-14
	need bench,soak python3.11-dbg program python3.11-dbg
}

program() {
	command -v "${1%% *}"
}

rust_tool() {
	[ "$("$1" --version | cut -d. -f2)" -ge 88 ]
}

header() {
	printf '#include <%s>\n' "$@" | ${CC:-cc} ${CPPFLAGS:-} -E -
}

# For what leaves no trace that can be tested for. Other systems are taken on trust.
debian_package() {
	! program dpkg-query || [ "$(dpkg-query -Wf '${db:Status-Status}' "$1")" = installed ]
}

need() {
	serves=$1 package=$2
	shift 2
	for purpose in $purposes; do
		case ",$serves," in *",$purpose,"*)
			"$@" >/dev/null 2>&1 || missing="$missing $package"
			return
			;;
		esac
	done
}

action=$1
shift
purposes=$* missing=
list
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" = 0 ] || sudo="sudo "
install="apt-get install --no-install-recommends"
if [ "$action" = check ] || ! program apt-get >/dev/null; then
	printf 'Some packages are missing. On Debian 12, this gets them:\n\n' >&2
	printf '    %sapt-get update && %s%s%s\n\n' "$sudo" "$sudo" "$install" "$missing" >&2
	exit 1
fi

echo "Installing${sudo:+, with sudo}:$missing"
install="${sudo}env DEBIAN_FRONTEND=noninteractive $install -qq$missing"
# A new machine has no package lists, and an old one's name files that are gone.
$install --download-only >/dev/null 2>&1 || ${sudo}apt-get -qq update
$install -o Dpkg::Use-Pty=0 >/dev/null
