// A crash's id, in the forms that reach a ticket. Functions that take a `db` run in their caller's
// transaction, and all text is folded.
#pragma once

#include "base/bitset.h"
#include "store/catalog/db.h"

// With hyphens, without, and in braces; or none, if the text is no UUID in any of them.
struct spellings {
	char texts[3][39];
	size_t count;
};

struct spellings spellings_of(struct bytes text);

// The start of a UUID as it is stored, from "CrashID=bp-ID" or just some digits; or else the first
// whole id anywhere in the text, as in a URL. It is empty if there are not `min_digits` of either.
struct id_prefix {
	char text[37];
};

struct id_prefix id_prefix_in(struct bytes text, size_t min_digits);

// Adds the crashes whose id or whose reporter's own id begins so, or is any whole one in the text.
void ids_find(struct db *db, struct bytes text, size_t min_digits, struct bitset *crashes);
