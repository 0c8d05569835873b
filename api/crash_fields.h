// The annotations of a crash that is being posted: a form's fields, and the query. It belongs to
// its call, and is ready once `call` is set.
#pragma once

#include "api/route.h"
#include "base/vector.h"
#include "store/filing.h"
#include "unwind/include/engine.h"

struct crash_fields {
	struct call *call;
	VECTOR(struct annotation) annotations; // in the order that they came
	size_t size;			       // of the fields' keys and values so far
	bool was_cut;
	struct buffer packed;

	// The field that is arriving.
	struct buffer name, value;
	bool is_first_label; // of its name; those are taken even past the limits
};

// Returns false if the field is to be passed over, and neither written nor ended.
bool crash_fields_begin(struct crash_fields *fields, struct bytes name);
void crash_fields_write(struct crash_fields *fields, struct bytes piece);
void crash_fields_end(struct crash_fields *fields);

// Adds the query, and sets the submission's annotations and labels, which it borrows. Returns false
// for want of memory.
bool crash_fields_finish(struct crash_fields *fields, struct submission *submission);
void crash_fields_deinit(struct crash_fields *fields);
