// Reads a crash as it is posted: a bare snapshot, or a form with the snapshot, annotations and
// attachments, and in either case annotations in the query. It belongs to its call.
#pragma once

#include "api/crash_fields.h"
#include "api/multipart.h"

// Below these a file never touches the disk on its own: it is stored in the catalog.
#define SNAPSHOT_MEMORY MIB
#define ATTACHMENT_MEMORY (64 * KIB)

struct crash_form {
	struct call *call;
	bool is_multipart;
	bool is_unhashed; // for a caller that will not store it
	struct multipart multipart;
	const char *damage; // to the framing; static, or NULL

	struct crash_fields fields;
	VECTOR(struct submitted_file) files; // the first is the snapshot
	struct buffer warnings;
	struct uuid report_id; // empty if the reporter gave none
	bool has_snapshot;     // a part is named as the snapshot, or in the end is plainly one
	bool guesses_snapshot; // if none is
	size_t likely_snapshot;
	bool cut_attachments;

	// The part that is arriving.
	enum {
		PART_PREAMBLE,
		PART_FILE,
		PART_FIELD,
		PART_SKIPPED
	} part;
	size_t file;
};

// Points the call's body at the form. If it `salvages`, damage brings a warning and not a refusal.
// The two that can fail refuse the call.
bool crash_form_open(struct crash_form *form, struct call *call, bool salvages);
// The submission borrows from the form.
bool crash_form_finish(struct crash_form *form, struct submission *submission);
void crash_form_deinit(struct crash_form *form);

// For a body with another framing. It goes to the sink, under a form's limits, and the sink fills
// the form. Failing refuses the call.
bool crash_form_open_for(struct crash_form *form, struct call *call, decompress_sink *sink,
			 void *context);
void crash_form_begin_snapshot(struct crash_form *form);
bool crash_form_begin_attachment(struct crash_form *form, struct bytes filename, struct error *err);
// Adds to what was begun last.
bool crash_form_write(struct crash_form *form, struct bytes piece, struct error *err);
// Takes a UUID, with or without its hyphens, and ignores anything else.
void crash_form_name_report(struct crash_form *form, struct bytes id);

// These are for a finished form. NULL if it has no such attachment.
const struct spool *crash_form_attachment(const struct crash_form *form, const char *name);
// Makes an attachment that it has the snapshot.
bool crash_form_promote(struct crash_form *form, const char *name, struct submission *submission,
			struct error *err);
// These take over a finished spool, and leave it empty.
void crash_form_adopt_snapshot(struct crash_form *form, struct spool *spool);
bool crash_form_adopt_unparsed(struct crash_form *form, struct spool *spool,
			       struct submission *submission, struct error *err);
