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

// The start of a UUID as it is stored, from "CrashID=bp-ID", a URL that ends in the id, or just
// some digits. It is empty if the text is nothing like that, or has fewer digits than `min_digits`.
struct id_prefix {
	char text[37];
};

struct id_prefix id_prefix_in(struct bytes text, size_t min_digits);

// Adds the crashes whose id or whose reporter's own id begins so.
void ids_find(struct db *db, struct bytes text, size_t min_digits, struct bitset *crashes);
