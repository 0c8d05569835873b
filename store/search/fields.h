// What a query can ask about, and a breakdown can count by. No state.
#pragma once

#include "base/bytes.h"

// Where a field's values are, and so how it is searched.
enum field_kind {
	FIELD_TEXT, // nowhere in particular
	FIELD_ANNOTATION,
	FIELD_TRAIT,
	FIELD_PRODUCT,
	FIELD_VERSION,
	FIELD_ID,
	FIELD_GROUP,
	FIELD_SIGNATURE,
	FIELD_STATUS,
	FIELD_ASSIGNEE,
	FIELD_SINCE,
	FIELD_UNTIL,
	FIELD_BEFORE,
	FIELD_DATE,
};

struct search_field {
	const char *name;
	enum field_kind kind;
	const char *about;
	const char *choices; // if its values are few: "true, false"
};

#define ANNOTATION_PREFIX "annotation."

// Ends with a zeroed entry.
extern const struct search_field search_fields[];
extern const struct search_field free_text, any_annotation;

// Takes a folded name. Returns NULL unless it is built in.
const struct search_field *search_field_named(const char *name);
// Whether one name may be a slip for the other.
bool names_are_close(const char *typed, const char *meant);

static inline bool field_is_time(const struct search_field *field)
{
	return field->kind >= FIELD_SINCE;
}
