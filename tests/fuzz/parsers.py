"""The source files that each target answers for. main.c has the same list of targets."""

from pathlib import Path

from harness import ROOT

SOURCES = {
    "minidump": "unwind/snapshot/minidump*.c unwind/snapshot/crashpad_info.c",
    "core": "unwind/snapshot/core*.c unwind/snapshot/link_map.c unwind/snapshot/modules.c",
    "json": "unwind/snapshot/json_*.c unwind/snapshot/byte_order.c base/base64.c",
    "sentry": "unwind/snapshot/sentry_*.c unwind/snapshot/message_pack.c unwind/report/metadata.c "
    "unwind/report/sentry_fields.c unwind/report/breadcrumbs.c",
    "jit": "unwind/jit/*.c unwind/probe/*_entry.c unwind/probe/jit_list.c "
    "unwind/probe/perf_files.c",
    "walk": "unwind/walk/*.c unwind/process.c",
    "cfi": "unwind/tables/cfi*.c unwind/tables/expression.c unwind/tables/locate.c",
    "sframe": "unwind/tables/sframe.c",
    "exidx": "unwind/tables/exidx*.c",
    "code": "unwind/code/*.c arch/*.c unwind/symbols/elf_symbols.c",
    "dwarf": "unwind/symbols/dwarf*.c unwind/*/go_*.c",
    "sym": "unwind/breakpad/*.c unwind/report/symbolication.c",
    "index": "unwind/index/index.c unwind/index/address_map.c unwind/index/name_pieces.c",
    "multipart": "api/multipart.c api/crash_form.c api/crash_fields.c api/body.c server/parser.c",
    "envelope": "api/compat/envelope*.c api/compat/event_outline.c api/compat/dsn_mask.c",
    "replies": "store/jobs/channel.c store/jobs/description.c store/jobs/unpacking.c "
    "store/jobs/unwinding.c",
    "query": "store/search/query.c store/search/dates.c store/search/pattern.c "
    "store/search/fields.c",
    "names": "unwind/symbols/demangle.c unwind/analysis/plain_name.c unwind/analysis/rules.c",
}


def sources_of(target: str) -> list[Path]:
    found = [sorted(ROOT.glob(pattern)) for pattern in SOURCES[target].split()]
    assert all(found), f"some of the sources of {target} have moved"
    return [path for paths in found for path in paths]
