// What makes a module that module: its ids, and the keys that crashes ask for it by. Strings live
// in the arena given.
#pragma once

#include "unwind/objects/object.h"

#define HASHED_TEXT_SIZE 4096

// Either may be NULL. An id of all zeros is no id.
struct identity {
	const char *code_id;  // the whole build id, in lower-case hex
	const char *debug_id; // Breakpad's: a GUID in upper-case hex, then an age in lower case
};

struct identity identity_from_build_id(struct arena *arena, struct bytes build_id);
// The same from hex digits, with or without 0x. Fails if they are not whole bytes.
bool identity_from_hex(struct arena *arena, struct bytes hex, struct identity *identity);
// `guid` is as CodeView stores it, with three little-endian fields first.
const char *debug_id_from_guid(struct arena *arena, struct bytes guid, uint32_t age);
// From the build id, or failing that from the start of .text, as Breakpad does.
struct identity identity_of_object(const struct object *object, struct arena *arena);

struct bytes build_id_in_notes(struct bytes notes, uint64_t alignment, bool big_endian);
struct bytes build_id_of_object(const struct object *object);

// Whether a module that a snapshot `claims` is the one that a file `is`.
bool identity_matches(struct identity claims, struct identity is);

const char *key_for_id(struct arena *arena, const char *debug_id);
const char *key_for_name(struct arena *arena, const char *path);
// `distance` runs from the program headers to the entry point, so relocation does not change it.
const char *key_for_entry(struct arena *arena, uint64_t distance);
