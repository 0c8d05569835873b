#include "api/crash_form.h"

#include "api/credential.h"
#include "base/text.h"
#include "store/string_pack.h"
#include "unwind/include/unspool.h"

#define MAX_ATTACHMENTS 64
#define MAX_ATTACHMENTS_SIZE (256 * MIB)
#define MAX_FIELDS_SIZE (4 * MIB) // all that a report has room for
#define MAX_FILENAME_SIZE 255
#define FORM_ALLOWANCE \
	(MAX_ATTACHMENTS_SIZE + UNSPOOL_MAX_ANNOTATIONS * UNSPOOL_MAX_ANNOTATION_SIZE + 16 * MIB)

// Below these a file never touches the disk on its own: it is stored in the catalog.
#define SNAPSHOT_MEMORY MIB
#define ATTACHMENT_MEMORY (64 * KIB)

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

static void add_annotation(struct crash_form *form, const char *key, struct bytes value)
{
	struct arena *arena = form->call->arena;
	size_t limit = UNSPOOL_MAX_ANNOTATION_SIZE;
	bool full = form->annotations.count == UNSPOOL_MAX_ANNOTATIONS;
	form->cut_annotations |= full || value.size > limit;
	if (full || !*key)
		return;
	struct form_annotation annotation = {
		.key = key,
		.value = clean_prefix(arena, utf8_prefix(value, limit), limit),
		.order = form->annotations.count,
	};
	vector_push(&form->annotations, annotation);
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
	if (form->part == PART_FIELD) {
		size_t size = strlen(form->field_name) + form->field_value.size;
		bool fits = size <= MAX_FIELDS_SIZE - form->fields_size;
		if (fits)
			add_annotation(form, form->field_name, buffer_bytes(&form->field_value));
		form->fields_size += fits ? size : 0;
		form->cut_annotations |= !fits;
	}
	form->field_value.size = 0;
}

// The name is only ever a label and the end of a URL, never a path.
static const char *choose_filename(struct arena *arena, struct bytes field, struct bytes filename)
{
	const char *name = text_base_name(clean_text(arena, filename.size ? filename : field));
	if (strspn(name, ".") == strlen(name))
		return "attachment";
	return clean_prefix(arena, bytes_of_string(name), MAX_FILENAME_SIZE);
}

// The query's parameters come last and outrank fields, so room is kept for them.
static bool has_room_for_a_field(const struct crash_form *form)
{
	return form->annotations.count + form->call->target.parameter_count <
	       UNSPOOL_MAX_ANNOTATIONS;
}

static bool begin_form_part(void *context, struct bytes name, const struct bytes *filename,
			    struct error *err)
{
	struct crash_form *form = context;
	struct arena *arena = form->call->arena;
	end_part(form);
	if (form->part == PART_PREAMBLE) {
		// It was kept as the snapshot, in case the body turned out to be no form at all.
		struct spool *preamble = &form->files.items[0].spool;
		spool_deinit(preamble);
		*preamble = spool_in(preamble->folder, SNAPSHOT_MEMORY);
	}
	form->part = PART_SKIPPED;
	if (bytes_equal(name, bytes_of_string("upload_file_minidump")) &&
	    !form->snapshot_filename) {
		form->snapshot_filename = choose_filename(arena, name, filename ? *filename : name);
		form->part = PART_FILE;
		form->file = 0;
	} else if (filename && form->files.count <= MAX_ATTACHMENTS + 1) {
		if (bytes_equal(name, bytes_of_string("snapshot")))
			form->likely_snapshot = form->likely_snapshot ?: form->files.count;
		return add_file(form, choose_filename(arena, name, *filename), ATTACHMENT_MEMORY,
				err);
	} else if (filename) {
		form->cut_attachments = true;
	} else if (name.size > 0 && has_room_for_a_field(form)) {
		form->field_name = clean_text(arena, name);
		form->part = PART_FIELD;
	} else {
		form->cut_annotations |= name.size > 0;
	}
	return true;
}

static bool take_content(void *context, struct bytes piece, struct error *err)
{
	struct crash_form *form = context;
	if (form->part == PART_FIELD) {
		size_t room = UNSPOOL_MAX_ANNOTATION_SIZE + 1 - form->field_value.size;
		buffer_append(&form->field_value, piece.data, min_u64(piece.size, room));
	}
	if (form->part == PART_FIELD || form->part == PART_SKIPPED)
		return true;
	return spool_write(&form->files.items[form->file].spool, piece, err) &&
	       check_snapshot_size(form, err);
}

static bool take_multipart(void *context, struct bytes piece, struct error *err)
{
	struct crash_form *form = context;
	return multipart_feed(&form->multipart, piece, err);
}

bool crash_form_open(struct crash_form *form, struct call *call, bool salvages)
{
	*form = (struct crash_form){ .call = call };
	struct error err;
	if (!add_file(form, "snapshot", SNAPSHOT_MEMORY, &err))
		return respond_error(call->response, &err);
	form->part = PART_PREAMBLE;

	const char *type = request_header(call->request, "Content-Type");
	if (is_multipart(type)) {
		struct multipart_handler handler = { begin_form_part, take_content, form };
		form->is_multipart = multipart_init(&form->multipart, type, handler, &err);
		if (!form->is_multipart && !salvages)
			return respond_error(call->response, &err);
	}
	call->body = (struct body){
		.sink = form->is_multipart ? take_multipart : take_content,
		.context = form,
		.limit = snapshot_limit(form),
		.salvages = salvages,
	};
	if (form->is_multipart)
		call->body.limit.allowance = FORM_ALLOWANCE;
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

// Where no part is named as the snapshot, it is the first that looks like one. A JSON snapshot
// looks like any JSON, so it has to be the first file, or be called `snapshot`.
static void choose_snapshot(struct crash_form *form)
{
	struct submitted_file *files = form->files.items;
	if (form->snapshot_filename || form->files.count == 1)
		return;
	size_t chosen = form->likely_snapshot ?: 1;
	for (size_t i = form->files.count - 1; i > 0; i--) {
		enum file_kind kind = unspool_file_type(spool_head(&files[i].spool)).kind;
		if (kind == FILE_MINIDUMP || kind == FILE_CORE)
			chosen = i;
	}
	struct spool empty = files[0].spool;
	files[0].spool = files[chosen].spool;
	files[chosen].spool = empty;
	remove_file(form, chosen);
}

static bool is_name_taken(const struct submitted_file *files, size_t position)
{
	for (size_t i = 1; i < position; i++)
		if (strcmp(files[i].name, files[position].name) == 0)
			return true;
	return false;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct submitted_file *)a)->name,
		      ((const struct submitted_file *)b)->name);
}

static void settle_attachments(struct crash_form *form)
{
	struct submitted_file *files = form->files.items;
	struct arena *arena = form->call->arena;
	uint64_t room = MAX_ATTACHMENTS_SIZE;
	for (size_t i = 1; i < form->files.count;) {
		if (i > MAX_ATTACHMENTS || spool_size(&files[i].spool) > room) {
			remove_file(form, i);
			form->cut_attachments = true;
			continue;
		}
		const char *name = files[i].name;
		for (unsigned copy = 2; is_name_taken(files, i) && !arena->failed; copy++)
			files[i].name = arena_printf(arena, "%s.%u", name, copy);
		room -= spool_size(&files[i++].spool);
	}
	qsort(files + 1, form->files.count - 1, sizeof *files, by_name);
}

static int by_key_then_latest(const void *first, const void *second)
{
	const struct form_annotation *a = first, *b = second;
	return strcmp(a->key, b->key) ?: COMPARE(b->order, a->order);
}

static void settle_annotations(struct crash_form *form, struct submission *submission)
{
	const struct target *target = &form->call->target;
	for (size_t i = 0; i < target->parameter_count; i++) {
		const struct field *parameter = &target->parameters[i];
		if (!is_key_parameter(parameter->name))
			add_annotation(form, parameter->name, bytes_of_string(parameter->value));
	}
	vector_sort(&form->annotations, by_key_then_latest);

	struct annotation *kept =
		arena_array(form->call->arena, form->annotations.count, sizeof *kept);
	size_t count = 0;
	vector_each(annotation, &form->annotations) {
		if (!kept || (count > 0 && strcmp(kept[count - 1].key, annotation->key) == 0))
			continue;
		kept[count++] = (struct annotation){ annotation->key, annotation->value };
		pack_string(&form->packed_annotations, annotation->key);
		pack_string(&form->packed_annotations, annotation->value);
	}
	submission->annotations = buffer_bytes(&form->packed_annotations);
	submission->product = unspool_standard_annotation(kept, count, "product");
	submission->version = unspool_standard_annotation(kept, count, "version");
	submission->install_id = unspool_standard_annotation(kept, count, "install_id");
}

// Crashpad and Breakpad name the dump for the report's UUID. No other name says anything.
static const char *find_report_id(const struct crash_form *form)
{
	struct bytes name = bytes_of_string(form->snapshot_filename ?: "");
	struct uuid id;
	size_t size = sizeof id.text - 1;
	if (!uuid_parse(bytes_clip(name, 0, size), &id) || strspn(id.text, "0-") == size ||
	    !bytes_equal(bytes_from(name, size), bytes_of_string(".dmp")))
		return NULL;
	return arena_string(form->call->arena, bytes_of_string(id.text));
}

static void list_warnings(struct crash_form *form)
{
	const char *warnings[] = {
		form->call->body.damage,
		form->multipart.damage,
		form->cut_annotations ? "annotations were cut: the limit is 1,024 of 64 KiB each, "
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
	if (form->multipart.damage && !form->call->body.salvages)
		return error_set(err, ERR_INVALID,
				 "%s; check that all of it was sent, with the "
				 "boundary that its Content-Type names",
				 form->multipart.damage);
	end_part(form);
	choose_snapshot(form);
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
	settle_annotations(form, submission);
	list_warnings(form);
	// A damaged copy must not claim the id, or a whole one would be taken for its resend.
	bool is_damaged = form->call->body.damage || form->multipart.damage;
	submission->report_id = is_damaged ? NULL : find_report_id(form);
	if (form->call->arena->failed || form->annotations.failed || form->field_value.failed ||
	    form->packed_annotations.failed || form->warnings.failed) {
		error_no_memory(&err);
		return respond_error(form->call->response, &err);
	}
	submission->warnings = buffer_bytes(&form->warnings);
	submission->files = form->files.items;
	submission->file_count = form->files.count;
	return true;
}

void crash_form_deinit(struct crash_form *form)
{
	vector_each(file, &form->files)
		spool_deinit(&file->spool);
	vector_deinit(&form->files);
	vector_deinit(&form->annotations);
	buffer_deinit(&form->packed_annotations);
	buffer_deinit(&form->warnings);
	buffer_deinit(&form->field_value);
	multipart_deinit(&form->multipart);
}
