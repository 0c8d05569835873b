// dump_syms reads a nameless copy of the file, and so finds nothing beside it. It calls the module
// after the path that it was given, and the true name is put in as its output goes by.
#include "packages/converter.h"

#include "base/child.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/shell.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHELL_MAY_NOT_RUN 126 // the exit status of a script that starts the real one

// Its time: this much, and a second more for each step of the file's size.
#define BASE_SECONDS 60
#define BYTES_PER_SECOND MIB

// A PE file's CodeView record: this, a GUID, an age, and the path of its PDB.
#define CODEVIEW_MAGIC "RSDS"
#define CODEVIEW_PATH_OFFSET 24

struct conversion {
	struct stream output;
	struct bytes slice;
	const char *name;
	const struct unpack_options *options;
	pid_t child; // unless there is a launcher
	bool is_running;
	FILE *lines;
	int complaints_fd;
	char *line;
	size_t line_capacity;
	struct buffer piece;
};

const char *find_converter(struct arena *arena)
{
	for (struct bytes rest = bytes_of_string(getenv("PATH") ?: ""); rest.size > 0;) {
		struct bytes folder = bytes_take_until(&rest, ':');
		// A relative folder may be the very one that holds strangers' files.
		if (!bytes_start_with(folder, "/"))
			continue;
		const char *path =
			arena_printf(arena, "%.*s/dump_syms", (int)folder.size, folder.data);
		struct stat status;
		if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
			return path;
	}
	return NULL;
}

static bool is_universal(struct bytes file)
{
	return bytes_start_with(file, "\xca\xfe\xba");
}

bool foreign_slices(struct bytes file, struct bytes slices[MAX_SLICES], size_t *count,
		    struct error *damage)
{
	*count = 0;
	if (!is_universal(file)) {
		slices[(*count)++] = file;
		return true;
	}
	struct cursor c = cursor_over(file, true);
	size_t width = cursor_u32(&c) & 1 ? 8 : 4;
	bool is_whole = true;
	for (uint64_t left = min_u64(cursor_u32(&c), MAX_SLICES); left > 0; left--) {
		cursor_skip(&c, 8); // the CPU
		uint64_t offset = cursor_uint(&c, width), size = cursor_uint(&c, width);
		cursor_skip(&c, width); // the alignment
		struct bytes slice = bytes_clip(file, offset, size);
		if (slice.size < size)
			is_whole = false;
		else if (unspool_file_type(slice).kind == FILE_FOREIGN && !is_universal(slice))
			slices[(*count)++] = slice;
	}
	return (is_whole && !c.failed) ||
	       error_set(damage, ERR_TRUNCATED,
			 "this universal Mach-O file ends early; check that it was copied whole");
}

// With --output, because PowerShell's > would write UTF-16.
const char *converter_command(struct arena *arena, const char *path)
{
	struct buffer command = { 0 };
	const char *prefix = *path == '-' ? "./" : "";
	buffer_text(&command, "dump_syms --inlines ");
	shell_append_word(&command, arena_printf(arena, "%s%s", prefix, path));
	buffer_text(&command, " --output ");
	shell_append_word(&command, arena_printf(arena, "%s%s.sym", prefix, path));
	const char *text = arena_string(arena, buffer_bytes(&command));
	buffer_deinit(&command);
	return text;
}

const char *converter_advice(struct arena *arena, struct bytes file, const char *path)
{
	return arena_printf(
		arena,
		"this is %s, which needs Mozilla's dump_syms. Get that with: cargo install "
		"dump_syms. Then try again, or give what this makes%s: %s",
		unspool_file_type(file).description,
		is_universal(file) ? ", with --arch for each CPU" : "",
		converter_command(arena, path));
}

// Moves `rest` on to whatever next looks like a CodeView record, and gives all from its start.
static struct bytes next_codeview(struct bytes *rest)
{
	const uint8_t *start =
		rest->size ? memmem(rest->data, rest->size, CODEVIEW_MAGIC, strlen(CODEVIEW_MAGIC))
			   : NULL;
	struct bytes record = bytes_from(*rest, start ? (size_t)(start - rest->data) : rest->size);
	*rest = bytes_from(record, strlen(CODEVIEW_MAGIC));
	return record.size > CODEVIEW_PATH_OFFSET ? record : (struct bytes){ 0 };
}

// dump_syms would open the PDB that a PE file names. Emptying the path of everything that looks
// like a record is safe however dump_syms finds its way to one.
static bool write_input(int fd, struct bytes slice)
{
	if (!file_write_all(fd, slice))
		return false;
	struct bytes rest = bytes_start_with(slice, "MZ") ? slice : (struct bytes){ 0 };
	for (struct bytes record; (record = next_codeview(&rest)).size > 0;)
		if (pwrite(fd, "", 1, record.data - slice.data + CODEVIEW_PATH_OFFSET) != 1)
			return false;
	return true;
}

// The base name in the record that has this debug id, or NULL.
static const char *pdb_name(struct bytes pe, struct bytes debug_id)
{
	for (struct bytes record; (record = next_codeview(&pe)).size > 0;) {
		struct cursor c = cursor_at(record, strlen(CODEVIEW_MAGIC), false);
		uint32_t first = cursor_u32(&c);
		uint16_t second = cursor_u16(&c), third = cursor_u16(&c);
		char start[17];
		snprintf(start, sizeof start, "%08" PRIX32 "%04X%04X", first, second, third);
		if (!bytes_start_with(debug_id, start))
			continue;
		c = cursor_over(bytes_clip(record, CODEVIEW_PATH_OFFSET, PATH_MAX), false);
		const char *name = text_base_name(cursor_string(&c));
		return *name ? name : NULL;
	}
	return NULL;
}

// Appends the line with `name` in place of its `ending`, if it has that.
static bool rename_ending(struct buffer *out, struct bytes line, const char *ending,
			  const char *before, const char *name, const char *after)
{
	struct bytes start = bytes_without_suffix(line, ending);
	if (start.size == line.size)
		return false;
	buffer_append(out, start.data, start.size);
	buffer_text(out, before);
	text_append_printable(out, bytes_of_string(name));
	buffer_text(out, after);
	return true;
}

static bool rename_line(struct conversion *c, struct bytes line)
{
	bool is_module = bytes_start_with(line, "MODULE ");
	if (!is_module && !bytes_start_with(line, "INFO CODE_ID "))
		return rename_ending(&c->piece, line, "<unknown in " CONVERTER_INPUT_NAME ">\n",
				     "<unknown in ", c->name, ">\n");
	if (rename_ending(&c->piece, line, " " CONVERTER_INPUT_NAME "\n", " ", c->name, "\n"))
		return true;
	struct bytes fields = line, debug_id = { 0 };
	for (int i = 0; i < 4; i++)
		debug_id = bytes_take_until(&fields, ' ');
	return is_module && rename_ending(&c->piece, line, " \n", " ",
					  pdb_name(c->slice, debug_id) ?: c->name, "\n");
}

// The last that it said, without the time or the place in its own source.
static const char *last_complaint(int fd, char *text, size_t room)
{
	ssize_t size = read(fd, text, room - 1);
	text[size > 0 ? size - 1 : 0] = '\0'; // in place of the newline
	const char *line = strrchr(text, '\n');
	line = line ? line + 1 : text;
	const char *panic = strstr(line, "A panic occurred at ");
	const char *cause = panic ? strstr(panic, ": ") : NULL;
	return cause ? cause + 2 : *line ? line : "no cause is given";
}

static unsigned seconds_allowed(const struct conversion *c)
{
	return (unsigned)(BASE_SECONDS + c->slice.size / BYTES_PER_SECOND);
}

static bool launch(struct conversion *c, const int fds[3], struct error *err)
{
	const struct launcher *launcher = c->options->launcher;
	const char *const argv[] = { c->options->converter, CONVERTER_ARGUMENTS, NULL };
	c->is_running = launcher ? launcher->start(launcher->context, fds, seconds_allowed(c), err)
				 : child_start(argv, fds, seconds_allowed(c), &c->child, err);
	return c->is_running;
}

static bool reap(struct conversion *c, bool is_abandoned, int *status, struct error *err)
{
	const struct launcher *launcher = c->options->launcher;
	c->is_running = false;
	if (launcher)
		return launcher->finish(launcher->context, is_abandoned, status, err);
	if (is_abandoned)
		kill(c->child, SIGKILL);
	return child_wait(c->child, status, err);
}

static void finish(struct conversion *c)
{
	struct error *failure = &c->output.failure;
	if (!feof(c->lines)) {
		error_from_errno(failure, "cannot read what dump_syms wrote");
		return;
	}
	int status;
	bool has_status = reap(c, false, &status, failure);
	char text[4 * KIB];
	if (!has_status || status == 0)
		return;
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		error_set(failure, ERR_MALFORMED,
			  "dump_syms was stopped after %u seconds; run it yourself, and give its "
			  "output",
			  seconds_allowed(c));
	else if (WIFSIGNALED(status))
		error_set(failure, ERR_MALFORMED,
			  "dump_syms died of SIG%s: the file is damaged, or too large for memory",
			  sigabbrev_np(WTERMSIG(status)) ?: "NAL");
	else if (WEXITSTATUS(status) == CHILD_CANNOT_RUN ||
		 WEXITSTATUS(status) == SHELL_MAY_NOT_RUN)
		error_set(failure, ERR_IO, "dump_syms cannot be run (%s); %s",
			  last_complaint(c->complaints_fd, text, sizeof text),
			  c->options->launcher ? "it is confined, so put the program itself on the "
						 "server's PATH, or a link to it"
					       : "install it again");
	else
		error_set(failure, ERR_MALFORMED, "dump_syms cannot convert it (%s)",
			  last_complaint(c->complaints_fd, text, sizeof text));
}

static struct bytes produce(struct stream *output)
{
	struct conversion *c = (struct conversion *)output;
	c->piece.size = 0;
	while (c->is_running && c->piece.size < 64 * KIB && !stream_failed(output)) {
		ssize_t size = getline(&c->line, &c->line_capacity, c->lines);
		if (size < 0)
			finish(c);
		else if (!rename_line(c, (struct bytes){ (const uint8_t *)c->line, (size_t)size }))
			buffer_append(&c->piece, c->line, (size_t)size);
		if (c->piece.failed)
			error_no_memory(&output->failure);
	}
	return buffer_bytes(&c->piece);
}

static void close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

static bool start(struct conversion *c, struct error *err)
{
	int input = memfd_create("foreign", MFD_CLOEXEC);
	int output[2] = { -1, -1 }, complaints[2] = { -1, -1 };
	// Complaints are read only at the end, so those that do not fit must be lost, not block.
	bool ok = input >= 0 && write_input(input, c->slice) && pipe2(output, O_CLOEXEC) == 0 &&
		  pipe2(complaints, O_CLOEXEC | O_NONBLOCK) == 0 &&
		  (c->lines = fdopen(output[0], "r"));
	const int fds[] = { input, output[1], complaints[1] };
	ok = ok ? launch(c, fds, err) : error_from_errno(err, "cannot start dump_syms");
	c->complaints_fd = complaints[0];
	if (!c->lines)
		close_if_open(output[0]);
	close_if_open(input);
	close_if_open(output[1]);
	close_if_open(complaints[1]);
	return ok;
}

struct stream *converter_open(const struct unpack_options *options, struct bytes slice,
			      const char *name, struct error *err)
{
	struct conversion *c = malloc(sizeof *c);
	if (!c) {
		error_no_memory(err);
		return NULL;
	}
	*c = (struct conversion){
		.output.produce = produce, .slice = slice, .name = name, .options = options
	};
	if (start(c, err))
		return &c->output;
	converter_close(&c->output);
	return NULL;
}

void converter_close(struct stream *output)
{
	struct conversion *c = (struct conversion *)output;
	if (c->is_running)
		reap(c, true, &(int){ 0 }, &(struct error){ 0 });
	if (c->lines)
		fclose(c->lines);
	close_if_open(c->complaints_fd);
	free(c->line);
	buffer_deinit(&c->piece);
	free(c);
}
