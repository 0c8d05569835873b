#include "clients/cli/delivery/destination.h"

#include "base/file.h"
#include "base/text.h"
#include "clients/cli/annotations.h"
#include "clients/cli/paths.h"
#include "clients/cli/terminal.h"
#include "unwind/probe/perf_files.h"

#include <ctype.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void destination_init(struct destination *d, const struct usage *usage, bool owns_stdout)
{
	plug_closed_streams();
	annotations_check(usage, &d->annotations);
	if (d->attachments.count > CAPTURE_MAX_PERF_FILES)
		usage_fail(usage, "at most %d files may be attached", CAPTURE_MAX_PERF_FILES);
	if (d->output && d->spool)
		usage_fail(usage, "choose one of --output and --spool");
	if (!*(d->output ?: d->spool ?: "."))
		usage_fail(usage, "%s needs a value", d->output ? "--output" : "--spool");
	d->limits.folder = d->spool;
	if (d->spool && d->spool_dumps)
		d->limits.max_count =
			options_count(usage, "--spool-dumps", d->spool_dumps, UINT32_MAX);
	if (d->spool && d->spool_bytes)
		d->limits.max_bytes = options_size(usage, "--spool-bytes", d->spool_bytes);
	bool submits = d->remote.server && !d->no_submit;
	if (submits)
		remote_init_lazily(&d->remote, usage);
	courier_init(&d->courier, &d->remote,
		     (struct audience){ d->remote.json, owns_stdout,
					submits ? d->remote.server : NULL, d->spool });
}

void destination_deinit(struct destination *d)
{
	courier_deinit(&d->courier);
	remote_deinit(&d->remote);
	vector_deinit(&d->annotations);
	vector_deinit(&d->attachments);
}

static bool check_folder(const char *folder, struct error *err)
{
	return access(folder, W_OK | X_OK) == 0 ||
	       error_from_errno(err, "cannot write a minidump in %s", folder);
}

bool destination_check(const struct destination *d, struct error *err)
{
	if (d->spool)
		return file_make_folders(d->spool, err) &&
		       (is_folder(d->spool)
				? check_folder(d->spool, err)
				: error_set(err, ERR_INVALID,
					    "%s is not a folder, as --spool needs", d->spool));
	if (!d->output)
		return true;
	if (is_folder(d->output))
		return check_folder(d->output, err);
	struct stat status;
	if (lstat(d->output, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(err, ERR_INVALID,
				 "%s is not a regular file; give --output a file or a folder",
				 d->output);
	// With a letter added, "missing/" counts as a folder and not as a file in this one.
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%sx", d->output);
	return check_folder(dirname(path), err);
}

static const char *in_folder(struct arena *arena, const char *folder, const char *name)
{
	const char *slash = *folder && folder[strlen(folder) - 1] != '/' ? "/" : "";
	return arena_printf(arena, "%s%s%s", folder, slash, name);
}

// crash.dmp, crash.2.dmp, crash.3.dmp...
static const char *numbered(struct arena *arena, const char *path, size_t number)
{
	if (number == 1)
		return path;
	const char *name = text_base_name(path), *dot = strrchr(name, '.');
	const char *extension = dot && dot > name ? dot : name + strlen(name);
	return arena_printf(arena, "%.*s.%zu%s", (int)(extension - path), path, number, extension);
}

// NAME-20260131-120000-PID.dmp. The process chose its own name, so little of it is trusted.
static const char *default_name(struct arena *arena, const struct notice *notice)
{
	char name[16] = "", when[32] = "";
	for (size_t i = 0; i < sizeof name - 1 && notice->program[i]; i++) {
		char c = notice->program[i];
		name[i] =
			(char)(isalnum((unsigned char)c) || (i > 0 && strchr("-.+", c)) ? c : '_');
	}
	struct tm utc;
	if (gmtime_r(&(time_t){ time(NULL) }, &utc))
		strftime(when, sizeof when, "%Y%m%d-%H%M%S", &utc);
	return arena_printf(arena, "%s-%s-%u.dmp", *name ? name : "program", when, notice->pid);
}

static const char *choose_path(const struct destination *d, struct arena *arena,
			       const struct notice *notice)
{
	if (d->output && !is_folder(d->output))
		return numbered(arena, d->output, d->written + 1);
	const char *first = in_folder(arena, d->output ?: "", default_name(arena, notice));
	const char *path = first;
	for (size_t number = 2; access(path, F_OK) == 0; number++)
		path = numbered(arena, first, number);
	return path;
}

// A core brings its own, so that the server knows it when it is captured twice.
static bool ensure_report_id(struct capture_process *process)
{
	static const uint8_t none[sizeof process->report_id];
	uint8_t *id = process->report_id;
	if (memcmp(id, none, sizeof none) != 0)
		return true;
	if (getentropy(id, sizeof none) != 0)
		return false;
	id[6] = 0x40 | (id[6] & 0x0f); // a UUID of version 4
	id[8] = 0x80 | (id[8] & 0x3f);
	return true;
}

static bool label(const struct destination *d, struct arena *arena, struct capture_process *process,
		  struct notice *notice)
{
	uint8_t *id = process->report_id;
	if (!ensure_report_id(process))
		return error_from_errno(&notice->failure, "cannot make a report id");
	const char *hex = text_hex(arena, (struct bytes){ id, sizeof process->report_id });
	struct capture_annotation *all =
		arena_array(arena, process->annotation_count + d->annotations.count, sizeof *all);
	if (arena->failed)
		return error_no_memory(&notice->failure);
	snprintf(notice->report_id, sizeof notice->report_id, "%.8s-%.4s-%.4s-%.4s-%.12s", hex,
		 hex + 8, hex + 12, hex + 16, hex + 20);
	for (size_t i = 0; i < process->annotation_count; i++)
		all[i] = process->annotations[i];
	process->annotations = all;
	vector_each(text, &d->annotations)
		all[process->annotation_count++] =
			(struct capture_annotation){ annotation_key(*text),
						     bytes_of_string(annotation_value(*text)) };
	return true;
}

// These two return the dump's path, or NULL.

// It appears whole or not at all, and never takes on an older file's permissions.
static const char *write_file(const char *path, const struct capture_process *process,
			      struct error *err)
{
	struct file_draft draft;
	if (file_draft_open(&draft, path) &&
	    file_draft_finish(&draft, minidump_write(draft.fd, process)))
		return path;
	error_from_errno(err, "cannot write %s", path);
	return NULL;
}

static const char *write_spooled(struct arena *arena, const struct spool *spool,
				 const struct capture_process *process, struct error *err)
{
	char name[SPOOL_NAME_SIZE];
	if (spool_write(spool, process, name))
		return in_folder(arena, spool->folder, name);
	error_from_errno(err, "cannot write to the spool %s", spool->folder);
	return NULL;
}

// They are read only now, as a JIT writes them while it runs. The dump matters more than any of
// them.
static size_t map_attachments(const struct destination *d,
			      struct bytes files[CAPTURE_MAX_PERF_FILES])
{
	size_t count = 0;
	vector_each(path, &d->attachments) {
		struct error err;
		if (!file_map(*path, &files[count], &err))
			complain("%s: %s", *path, err.message);
		else if (!is_perf_file(files[count++]))
			complain("%s: this is neither a perf map nor a jitdump, and a minidump "
				 "takes no other file",
				 *path);
	}
	return count;
}

void destination_write(struct destination *d, struct capture_process process, struct notice *notice)
{
	struct arena arena = { 0 };
	struct bytes attached[CAPTURE_MAX_PERF_FILES];
	process.perf_files = attached;
	process.perf_file_count = map_attachments(d, attached);
	notice->pid = process.pid;
	if (!process.is_requested)
		notice->signal = process.signal;
	if (label(d, &arena, &process, notice)) {
		const char *path =
			d->spool ? write_spooled(&arena, &d->limits, &process, &notice->failure)
				 : write_file(choose_path(d, &arena, notice), &process,
					      &notice->failure);
		snprintf(notice->path, sizeof notice->path, "%s", path ?: "");
		d->written += path != NULL;
	}
	for (size_t i = 0; i < process.perf_file_count; i++)
		file_unmap(&attached[i]);
	arena_deinit(&arena);
}

void destination_announce(struct destination *d, const struct notice *notice)
{
	const struct audience *audience = &d->courier.audience;
	notice_tell_written(notice, audience);
	if (audience->server && *notice->path)
		courier_hand(&d->courier, notice);
	else
		notice_tell_sent(notice, audience);
}
