#include "unwind/objects/identity.h"

#include "base/text.h"
#include "unwind/include/engine.h"

#include <ctype.h>
#include <inttypes.h>

#define GUID_SIZE 16
#define MAX_NOTE_AREAS 32

static bool is_blank(struct bytes id)
{
	for (size_t i = 0; i < id.size; i++)
		if (id.data[i])
			return false;
	return true;
}

const char *debug_id_from_guid(struct arena *arena, struct bytes guid, uint32_t age)
{
	uint8_t padded[GUID_SIZE] = { 0 };
	guid = bytes_clip(guid, 0, GUID_SIZE);
	if (!guid.data || is_blank(guid))
		return NULL;
	memcpy(padded, guid.data, guid.size);
	// Its first three fields are little-endian. Every module of every crash passes here, so
	// this goes without printf.
	static const uint8_t order[GUID_SIZE] = { 3, 2, 1,  0,	5,  4,	7,  6,
						  8, 9, 10, 11, 12, 13, 14, 15 };
	char text[2 * GUID_SIZE + 1];
	for (size_t i = 0; i < GUID_SIZE; i++) {
		text[2 * i] = "0123456789ABCDEF"[padded[order[i]] >> 4];
		text[2 * i + 1] = "0123456789ABCDEF"[padded[order[i]] & 15];
	}
	text[sizeof text - 1] = '0';
	return age ? arena_printf(arena, "%.*s%" PRIx32, 2 * GUID_SIZE, text, age)
		   : arena_string(arena, (struct bytes){ (const uint8_t *)text, sizeof text });
}

struct identity identity_from_build_id(struct arena *arena, struct bytes build_id)
{
	const char *debug_id = debug_id_from_guid(arena, build_id, 0);
	if (!debug_id)
		return (struct identity){ 0 };
	build_id = bytes_clip(build_id, 0, UNSPOOL_MAX_NAME_SIZE / 2);
	return (struct identity){ text_hex(arena, build_id), debug_id };
}

bool identity_from_hex(struct arena *arena, struct bytes hex, struct identity *identity)
{
	hex = bytes_clip(hex, bytes_start_with(hex, "0x") ? 2 : 0, UNSPOOL_MAX_NAME_SIZE);
	uint8_t id[UNSPOOL_MAX_NAME_SIZE / 2];
	for (size_t i = 0; i < hex.size; i += 2) {
		uint64_t byte;
		if (i + 1 == hex.size || !isxdigit(hex.data[i + 1]) ||
		    !text_parse_hex((char[]){ (char)hex.data[i], (char)hex.data[i + 1], 0 }, &byte))
			return false;
		id[i / 2] = (uint8_t)byte;
	}
	*identity = identity_from_build_id(arena, (struct bytes){ id, hex.size / 2 });
	return true;
}

struct bytes build_id_in_notes(struct bytes notes, uint64_t alignment, bool big_endian)
{
	struct cursor c = cursor_over(notes, big_endian);
	for (struct note note; note_next(&c, alignment, &note);)
		if (note.type == NT_GNU_BUILD_ID && note_is_from(&note, "GNU"))
			return note.contents;
	return (struct bytes){ 0 };
}

struct bytes build_id_of_object(const struct object *object)
{
	struct bytes id = { 0 };
	unsigned areas = 0;
	// Sections first: splitting off a debug file moves the notes, but not always their segment.
	for (size_t i = 0; i < object->section_count && !id.size; i++) {
		const struct section *s = &object->sections[i];
		if (s->type == SHT_NOTE && areas++ < MAX_NOTE_AREAS)
			id = build_id_in_notes(s->stored, s->alignment, object->big_endian);
	}
	for (size_t i = 0; i < object->segment_count && !id.size; i++) {
		const struct segment *s = &object->segments[i];
		if (s->type == PT_NOTE && areas++ < MAX_NOTE_AREAS)
			id = build_id_in_notes(bytes_clip(object->file, s->offset, s->file_size),
					       s->alignment, object->big_endian);
	}
	return id;
}

static const char *debug_id_from_text(const struct object *object, struct arena *arena)
{
	const struct section *text = object_section(object, ".text");
	if (!text)
		return NULL;
	// Breakpad takes whole blocks, so the last one runs on into whatever follows a short .text.
	uint64_t size = round_up(min_u64(text->stored.size, HASHED_TEXT_SIZE), GUID_SIZE);
	struct bytes hashed =
		bytes_clip(object->file, (size_t)(text->stored.data - object->file.data), size);
	uint8_t hash[GUID_SIZE] = { 0 };
	for (size_t i = 0; i < hashed.size; i++)
		hash[i % GUID_SIZE] ^= hashed.data[i];
	return debug_id_from_guid(arena, (struct bytes){ hash, GUID_SIZE }, 0);
}

struct identity identity_of_object(const struct object *object, struct arena *arena)
{
	struct identity identity = identity_from_build_id(arena, build_id_of_object(object));
	if (!identity.debug_id)
		identity.debug_id = debug_id_from_text(object, arena);
	return identity;
}

bool identity_matches(struct identity claims, struct identity is)
{
	if (!claims.debug_id || !is.debug_id || strcmp(claims.debug_id, is.debug_id) != 0)
		return false;
	// Only a PDB's id has an age. Its binary's code id changes when a resource is edited.
	if (strlen(is.debug_id) != 2 * GUID_SIZE + 1 || is.debug_id[(size_t)2 * GUID_SIZE] != '0')
		return true;
	// A claim the size of a GUID may be a longer or shorter id that a reporter made to fit.
	return !claims.code_id || !is.code_id || strlen(claims.code_id) == (size_t)2 * GUID_SIZE ||
	       strcmp(claims.code_id, is.code_id) == 0;
}

const char *key_for_id(struct arena *arena, const char *debug_id)
{
	return arena_printf(arena, "id:%s", debug_id);
}

const char *key_for_name(struct arena *arena, const char *path)
{
	return arena_printf(arena, "name:%.255s", text_base_name(path));
}

const char *key_for_entry(struct arena *arena, uint64_t distance)
{
	return arena_printf(arena, "entry:%" PRIx64, distance);
}
