#include "api/crash_form.h"

#include "base/text.h"
#include "store/string_pack.h"

#include <stdio.h>

#define MAX_ATTACHMENTS 64
#define MAX_ATTACHMENTS_SIZE (256 * MIB)
#define MAX_FILENAME_SIZE 255
#define UUID_DIGITS 32
#define FORM_ALLOWANCE \
	(MAX_ATTACHMENTS_SIZE + UNSPOOL_MAX_ANNOTATIONS * UNSPOOL_MAX_ANNOTATION_SIZE + 16 * MIB)

static const char empty_body[] =
	"the body was empty, most likely because a proxy dropped it: Crashpad's own HTTP client "
	"sends chunks in HTTP/1.0, which Caddy does not pass on";

static struct size_limit snapshot_limit(const struct crash_form *form)
{
	return (struct size_limit){
		.size = form->call->store->settings.max_crash_size,
		.what = "a snapshot",
		.flag = "--max-crash-size",
	};
}

static bool check_snapshot_size(const struct crash_form *form, struct error *err)
{
	struct size_limit limit = snapshot_limit(form);
	return size_limit_check(&limit, spool_size(&form->files.items[0].spool), err);
}

static bool add_file(struct crash_form *form, const char *name, size_t memory, struct error *err)
{
	struct submitted_file file = {
		.name = name,
		.spool = spool_in(&form->call->store->folder, memory),
	};
	form->part = PART_FILE;
	form->file = form->files.count;
	return vector_push(&form->files, file) || error_no_memory(err);
}

static void end_part(struct crash_form *form)
{
	if (form->part == PART_FIELD)
		crash_fields_end(&form->fields);
	form->part = PART_SKIPPED;
}

// The name is only ever a label and the end of a URL, never a path.
static const char *clean_filename(struct arena *arena, struct bytes filename)
{
	const char *name = text_base_name(clean_text(arena, filename));
	if (strspn(name, ".") == strlen(name))
		return "attachment";
	return clean_prefix(arena, bytes_of_string(name), MAX_FILENAME_SIZE);
}

// 0 if there is none, since that is the snapshot's.
static size_t attachment_position(const struct crash_form *form, const char *name)
{
	for (size_t i = 1; i < form->files.count; i++)
		if (strcmp(form->files.items[i].name, name) == 0)
			return i;
	return 0;
}

static bool is_metadata(struct bytes name, char text[MAX_FILENAME_SIZE])
{
	snprintf(text, MAX_FILENAME_SIZE, "%.*s", (int)name.size,
		 name.size ? (const char *)name.data : "");
	return strlen(text) == name.size && unspool_is_metadata(text);
}

bool crash_form_begin_attachment(struct crash_form *form, struct bytes filename, struct error *err)
{
	end_part(form);
	char name[MAX_FILENAME_SIZE];
	bool is_read = is_metadata(filename, name) && !attachment_position(form, name);
	// One file over the limit may turn out to be the snapshot.
	if (is_read || form->files.count <= MAX_ATTACHMENTS + 1)
		return add_file(form, clean_filename(form->call->arena, filename),
				is_read ? SNAPSHOT_MEMORY : ATTACHMENT_MEMORY, err);
	form->cut_attachments = true;
	return true;
}

void crash_form_begin_snapshot(struct crash_form *form)
{
	end_part(form);
	form->has_snapshot = true;
	form->part = PART_FILE;
	form->file = 0;
}

// Crashpad and Breakpad name the dump for the report's UUID. No other name says anything.
static void name_report_by_dump(struct crash_form *form, struct bytes filename)
{
	struct bytes stem = bytes_without_suffix(filename, ".dmp");
	size_t size = sizeof form->report_id.text - 1;
	if (stem.size == filename.size || stem.size < size)
		return;
	if (stem.size == size || stem.data[stem.size - size - 1] == '/' ||
	    stem.data[stem.size - size - 1] == '\\')
		crash_form_name_report(form, bytes_from(stem, stem.size - size));
}

void crash_form_name_report(struct crash_form *form, struct bytes id)
{
	char hyphenated[sizeof form->report_id.text];
	if (id.size == UUID_DIGITS) {
		const char *hex = (const char *)id.data;
		snprintf(hyphenated, sizeof hyphenated, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8,
			 hex + 12, hex + 16, hex + 20);
		id = bytes_of_string(hyphenated);
	}
	struct uuid parsed;
	if (uuid_parse(id, &parsed) && strspn(parsed.text, "0-") < id.size)
		form->report_id = parsed;
}

static bool begin_form_part(void *context, struct bytes name, const struct bytes *filename,
			    struct error *err)
{
	struct crash_form *form = context;
	if (form->part == PART_PREAMBLE) {
		// It was kept as the snapshot, in case the body turned out to be no form at all.
		struct spool *preamble = &form->files.items[0].spool;
		spool_deinit(preamble);
		*preamble = spool_in(preamble->folder, SNAPSHOT_MEMORY);
	}
	end_part(form);
	if (bytes_equal(name, bytes_of_string("upload_file_minidump")) && !form->has_snapshot) {
		crash_form_begin_snapshot(form);
		name_report_by_dump(form, filename ? *filename : name);
		return true;
	}
	if (!filename) {
		form->part = crash_fields_begin(&form->fields, name) ? PART_FIELD : PART_SKIPPED;
		return true;
	}
	if (bytes_equal(name, bytes_of_string("snapshot")) &&
	    form->files.count <= MAX_ATTACHMENTS + 1)
		form->likely_snapshot = form->likely_snapshot ?: form->files.count;
	return crash_form_begin_attachment(form, filename->size ? *filename : name, err);
}

bool crash_form_write(struct crash_form *form, struct bytes piece, struct error *err)
{
	if (form->part == PART_FIELD)
		crash_fields_write(&form->fields, piece);
	if (form->part == PART_FIELD || form->part == PART_SKIPPED)
		return true;
	struct spool *spool = &form->files.items[form->file].spool;
	spool->is_unhashed = form->is_unhashed;
	return spool_write(spool, piece, err) && check_snapshot_size(form, err);
}

static bool take_content(void *form, struct bytes piece, struct error *err)
{
	return crash_form_write(form, piece, err);
}

static bool take_multipart(void *context, struct bytes piece, struct error *err)
{
	struct crash_form *form = context;
	return multipart_feed(&form->multipart, piece, err);
}

bool crash_form_open_for(struct crash_form *form, struct call *call, decompress_sink *sink,
			 void *context)
{
	*form = (struct crash_form){ .call = call, .fields.call = call };
	call->body = (struct body){
		.sink = sink,
		.context = context,
		.limit = snapshot_limit(form),
		.salvages = true,
	};
	call->body.limit.allowance = FORM_ALLOWANCE;
	struct error err;
	return add_file(form, "snapshot", SNAPSHOT_MEMORY, &err) ||
	       respond_error(call->response, &err);
}

bool crash_form_open(struct crash_form *form, struct call *call, bool salvages)
{
	if (!crash_form_open_for(form, call, take_multipart, form))
		return false;
	call->body.salvages = salvages;
	form->part = PART_PREAMBLE;
	form->guesses_snapshot = true;

	const char *type = request_header(call->request, "Content-Type");
	if (is_multipart(type)) {
		struct multipart_handler handler = { begin_form_part, take_content, form };
		struct error err;
		form->is_multipart = multipart_init(&form->multipart, type, handler, &err);
		if (!form->is_multipart && !salvages)
			return respond_error(call->response, &err);
	}
	if (!form->is_multipart) {
		call->body.sink = take_content;
		call->body.limit.allowance = 0;
	}
	return true;
}

static void remove_file(struct crash_form *form, size_t position)
{
	struct submitted_file *files = form->files.items;
	spool_deinit(&files[position].spool);
	form->files.count--;
	memmove(&files[position], &files[position + 1],
		(form->files.count - position) * sizeof *files);
}

static void make_snapshot(struct crash_form *form, size_t position)
{
	struct submitted_file *files = form->files.items;
	struct spool empty = files[0].spool;
	files[0].spool = files[position].spool;
	files[position].spool = empty;
	remove_file(form, position);
}

// Where no part is named as the snapshot, it is the first that looks like one. A JSON snapshot
// looks like any JSON, so it has to be the first file, or be called `snapshot`.
static void guess_snapshot(struct crash_form *form)
{
	const struct submitted_file *files = form->files.items;
	size_t first = 0, binary = 0;
	for (size_t i = form->files.count - 1; i > 0; i--) {
		enum file_kind kind = unspool_file_type(spool_head(&files[i].spool)).kind;
		if (kind == FILE_MINIDUMP || kind == FILE_CORE)
			binary = i;
		if (!bytes_start_with(bytes_of_string(files[i].name), "__sentry-"))
			first = i;
	}
	form->has_snapshot = binary > 0;
	size_t chosen = binary || !form->guesses_snapshot ? binary : form->likely_snapshot ?: first;
	if (chosen)
		make_snapshot(form, chosen);
}

// What describes the crash is the last to feel a limit.
static void put_metadata_first(struct crash_form *form)
{
	struct submitted_file *files = form->files.items;
	for (size_t i = 1, next = 1; i < form->files.count; i++) {
		if (!unspool_is_metadata(files[i].name) ||
		    attachment_position(form, files[i].name) < i)
			continue;
		struct submitted_file moved = files[i];
		memmove(&files[next + 1], &files[next], (i - next) * sizeof *files);
		files[next++] = moved;
	}
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct submitted_file *)a)->name,
		      ((const struct submitted_file *)b)->name);
}

static void make_name_unique(struct crash_form *form, size_t position)
{
	struct arena *arena = form->call->arena;
	struct submitted_file *file = &form->files.items[position];
	const char *name = file->name;
	for (unsigned copy = 2; attachment_position(form, file->name) < position && !arena->failed;
	     copy++)
		file->name = arena_printf(arena, "%s.%u", name, copy);
}

static void settle_attachments(struct crash_form *form)
{
	struct submitted_file *files = form->files.items;
	uint64_t room = MAX_ATTACHMENTS_SIZE;
	put_metadata_first(form);
	for (size_t i = 1; i < form->files.count;) {
		if (i > MAX_ATTACHMENTS || spool_size(&files[i].spool) > room) {
			remove_file(form, i);
			form->cut_attachments = true;
			continue;
		}
		make_name_unique(form, i);
		room -= spool_size(&files[i++].spool);
	}
	qsort(files + 1, form->files.count - 1, sizeof *files, by_name);
}

static void list_warnings(struct crash_form *form)
{
	const char *warnings[] = {
		form->call->body.damage,
		form->damage,
		form->fields.was_cut ? "annotations were cut: the limit is 1,024 of 64 KiB each, "
				       "and 4 MiB in all"
				     : NULL,
		form->cut_attachments
			? "attachments were dropped: the limit is 64, and 256 MiB in all"
			: NULL,
	};
	for (size_t i = 0; i < COUNT_OF(warnings); i++)
		if (warnings[i])
			pack_string(&form->warnings, warnings[i]);
}

static bool finish_files(struct crash_form *form, struct error *err)
{
	if (form->is_multipart && !multipart_finish(&form->multipart, err))
		return false;
	form->damage = form->damage ?: form->multipart.damage;
	if (form->multipart.damage && !form->call->body.salvages)
		return error_set(err, ERR_INVALID,
				 "%s; check that all of it was sent, with the "
				 "boundary that its Content-Type names",
				 form->multipart.damage);
	if (form->guesses_snapshot && form->call->body.wire_size == 0)
		form->damage = empty_body;
	end_part(form);
	if (!form->has_snapshot)
		guess_snapshot(form);
	settle_attachments(form);
	vector_each(file, &form->files)
		if (!spool_finish(&file->spool, err))
			return false;
	return check_snapshot_size(form, err);
}

bool crash_form_finish(struct crash_form *form, struct submission *submission)
{
	struct error err;
	if (!finish_files(form, &err))
		return respond_error(form->call->response, &err);
	bool has_fields = crash_fields_finish(&form->fields, submission);
	list_warnings(form);
	// A damaged copy must not claim the id, or a whole one would be taken for its resend.
	bool is_damaged = form->call->body.damage || form->damage;
	submission->report_id =
		form->report_id.text[0] && !is_damaged ? form->report_id.text : NULL;
	if (!has_fields || form->call->arena->failed || form->warnings.failed) {
		error_no_memory(&err);
		return respond_error(form->call->response, &err);
	}
	submission->warnings = buffer_bytes(&form->warnings);
	submission->files = form->files.items;
	submission->file_count = form->files.count;
	return true;
}

const struct spool *crash_form_attachment(const struct crash_form *form, const char *name)
{
	size_t position = attachment_position(form, name);
	return position ? &form->files.items[position].spool : NULL;
}

bool crash_form_promote(struct crash_form *form, const char *name, struct submission *submission,
			struct error *err)
{
	make_snapshot(form, attachment_position(form, name));
	submission->file_count = form->files.count;
	return check_snapshot_size(form, err);
}

static void move_spool(struct spool *to, struct spool *from)
{
	spool_deinit(to);
	*to = *from;
	*from = spool_in(to->folder, 0);
}

void crash_form_adopt_snapshot(struct crash_form *form, struct spool *spool)
{
	move_spool(&form->files.items[0].spool, spool);
}

bool crash_form_adopt_unparsed(struct crash_form *form, struct spool *spool,
			       struct submission *submission, struct error *err)
{
	if (spool_size(spool) > MAX_ATTACHMENTS_SIZE)
		return true;
	if (!add_file(form, "unparsed", 0, err))
		return false;
	move_spool(&form->files.items[form->file].spool, spool);
	make_name_unique(form, form->file);
	submission->files = form->files.items;
	submission->file_count = form->files.count;
	return true;
}

void crash_form_deinit(struct crash_form *form)
{
	vector_each(file, &form->files)
		spool_deinit(&file->spool);
	vector_deinit(&form->files);
	crash_fields_deinit(&form->fields);
	buffer_deinit(&form->warnings);
	multipart_deinit(&form->multipart);
}
