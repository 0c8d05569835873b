// Reads a crash as it is posted: a bare snapshot, or a form with the snapshot, annotations and
// attachments, and in either case annotations in the query. It belongs to its call.
#pragma once

#include "api/multipart.h"
#include "api/route.h"
#include "base/vector.h"
#include "store/filing.h"

struct form_annotation {
	const char *key, *value;
	size_t order; // of two with one key, the later counts
};

struct crash_form {
	struct call *call;
	bool is_multipart;
	struct multipart multipart;

	VECTOR(struct form_annotation) annotations;
	VECTOR(struct submitted_file) files; // the first is the snapshot
	struct buffer packed_annotations, warnings;
	const char *snapshot_filename; // once a part has been named as the snapshot
	size_t likely_snapshot;
	size_t fields_size; // of the keys and values so far

	// The part that is arriving.
	enum {
		PART_PREAMBLE,
		PART_FILE,
		PART_FIELD,
		PART_SKIPPED
	} part;
	size_t file;
	const char *field_name;
	struct buffer field_value;
	bool cut_annotations, cut_attachments;
};

// Points the call's body at the form. If it `salvages`, damage brings a warning and not a refusal.
// The two that can fail refuse the call.
bool crash_form_open(struct crash_form *form, struct call *call, bool salvages);
// The submission borrows from the form.
bool crash_form_finish(struct crash_form *form, struct submission *submission);
void crash_form_deinit(struct crash_form *form);
