// --emit: where the table goes, and the report of what it lacks.
#include "clients/cli/tables/tables.h"

#include "base/file.h"
#include "base/text.h"
#include "clients/cli/terminal.h"
#include "unwind/emit/emit.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *input, const char *output)
{
	struct stat from, to;
	return (strcmp(input, "-") ? stat(input, &from) : fstat(STDIN_FILENO, &from)) == 0 &&
	       (output ? stat(output, &to) : fstat(STDOUT_FILENO, &to)) == 0 &&
	       S_ISREG(from.st_mode) && from.st_dev == to.st_dev && from.st_ino == to.st_ino;
}

static bool write_stream(int fd, const char *name, struct bytes contents, struct error *err)
{
	if (isatty(fd) && bytes_start_with(contents, ELFMAG))
		return error_set(err, ERR_INVALID,
				 "an ELF file is not for a terminal; name a file with --output");
	return file_write_all(fd, contents) || error_from_errno(err, "cannot write %s", name);
}

static bool write_file(const char *path, struct bytes contents, struct error *err)
{
	// A rename would put a file in place of a device, a pipe or a link.
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		if (fd < 0)
			return error_from_errno(err, "cannot write %s", path);
		bool ok = write_stream(fd, path, contents, err);
		close(fd);
		return ok;
	}
	char target[PATH_MAX];
	mode_t mask = umask(0);
	umask(mask);
	struct file_draft draft;
	return (file_draft_open(&draft, realpath(path, target) ?: path) &&
		file_draft_finish(&draft, file_write_all(draft.fd, contents) &&
						  fchmod(draft.fd, DEFFILEMODE & ~mask) == 0)) ||
	       error_from_errno(err, "cannot write %s", path);
}

static int by_reason_then_address(const void *left, const void *right)
{
	const struct omission *a = left, *b = right;
	return strcmp(a->reason, b->reason) ?: COMPARE(a->piece.start, b->piece.start);
}

// Prints one line for the omissions that share the first's reason and function, and returns the
// one after them. Code without a name gets a line for each range.
static const struct omission *
report_function(const struct index *index, const struct omission *first, const struct omission *end)
{
	struct buffer ranges = { 0 };
	const struct index_function *function = first->piece.function;
	const struct omission *next = first;
	do {
		struct piece range = next->piece;
		for (; next < end && next->reason == first->reason &&
		       next->piece.function == function && next->piece.start <= range.end;
		     next++)
			range.end = next->piece.end;
		buffer_printf(&ranges, " 0x%" PRIx64 "-0x%" PRIx64,
			      index->header->base + range.start, index->header->base + range.end);
	} while (next < end && next->reason == first->reason && function &&
		 next->piece.function == function);
	struct arena names = { 0 };
	complain("   %s  %s", buffer_string(&ranges),
		 function_name(index, function, &names) ?: "??");
	arena_deinit(&names);
	buffer_deinit(&ranges);
	return next;
}

static void report_omissions(const struct binary *binary, struct emission *emission,
			     const char *format)
{
	size_t count = emission->omissions.count;
	if (count == 0)
		return;
	complain("%s: left out %zu %s that %s cannot express:", binary->path, count,
		 count == 1 ? "row" : "rows", format);
	vector_sort(&emission->omissions, by_reason_then_address);
	const struct omission *first = emission->omissions.items, *end = first + count;
	for (const struct omission *next = first; next < end;) {
		if (next == first || next->reason != next[-1].reason)
			complain("  %s:", next->reason);
		next = report_function(binary->index, next, end);
	}
}

static void report_breakpad(const struct binary *binary, const struct emission *emission)
{
	if (emission->signal_rows)
		complain("note: Breakpad cannot mark a signal frame (rows: %zu), so the "
			 "interrupted pc is given "
			 "a step ahead, for readers to step back from",
			 emission->signal_rows);
	if (emission->lossy_rows)
		complain("note: a register that Breakpad cannot recover is left undefined (rows: "
			 "%zu)",
			 emission->lossy_rows);
	if (emission->homeless_lines)
		complain("note: Breakpad has no place for lines outside a function (lines: %zu)",
			 emission->homeless_lines);
	if (binary->index->rows.count == 0)
		complain("warning: %s has no unwind tables; if it is a debug file, add the binary "
			 "with --with",
			 binary->path);
	if (binary->index->blocks.count == 0)
		complain("warning: %s has no lines; build it with -g, or add its debug file with "
			 "--with",
			 binary->path);
}

static void report(const struct binary *binary, struct emission *emission,
		   struct emit_request request)
{
	static const char *const sframe_names[] = { NULL, "SFrame 1", "SFrame 2", "SFrame 3" };
	bool is_sframe = request.format == EMIT_SFRAME, is_sym = request.format == EMIT_SYM;
	report_omissions(binary, emission,
			 is_sframe ? sframe_names[request.sframe_version]
			 : is_sym  ? "Breakpad"
				   : ".debug_frame");
	if (is_sym)
		report_breakpad(binary, emission);
	if (is_sframe)
		complain("note: SFrame keeps the CFA, the frame pointer and the return address, "
			 "and no other register");
	if (request.has_derived_rules)
		complain("note: nothing in the table marks the rules that were guessed from the "
			 "code");
	if (!binary->index->identity.code_id && !is_sym)
		complain("warning: %s has no build id to tie the table to; link it with --build-id",
			 binary->path);
}

static bool emit(const struct binary *binary, struct emit_request request,
		 struct emission *emission, struct error *err)
{
	switch (request.format) {
	case EMIT_SFRAME:
		return emit_sframe(emission, request.sframe_version, err);
	case EMIT_DEBUG_FRAME:
		return emit_debug_frame(emission, err);
	default:
		return emit_breakpad(emission, text_base_name(binary->path), err);
	}
}

bool emit_table(const struct binary *binary, struct emit_request request)
{
	vector_each(input, binary->inputs) {
		if (is_same_file(*input, request.output)) {
			complain("%s: the output would overwrite the input; name another file",
				 *input);
			return false;
		}
	}
	struct emission emission = { .object = &binary->object, .index = binary->index };
	struct error err;
	bool ok = emit(binary, request, &emission, &err);
	if (ok)
		report(binary, &emission, request);
	if (ok && emission.row_count == 0 && request.format != EMIT_SYM)
		ok = error_set(&err, ERR_UNSUPPORTED, "no row is left to write");
	if (!ok)
		complain("%s: %s", binary->path, err.message);

	struct bytes file = buffer_bytes(&emission.file);
	if (ok && !(request.output ? write_file(request.output, file, &err)
				   : write_stream(STDOUT_FILENO, "standard output", file, &err))) {
		complain("%s", err.message);
		ok = false;
	}
	emission_deinit(&emission);
	return ok;
}
