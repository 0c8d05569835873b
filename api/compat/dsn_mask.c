#include "api/compat/dsn_mask.h"

static bool has_just_seen(const struct dsn_mask *mask, const char *name)
{
	struct bytes recent = { mask->recent, sizeof mask->recent };
	return bytes_without_suffix(recent, name).size < recent.size;
}

static void seek(struct dsn_mask *mask, uint8_t byte)
{
	memmove(mask->recent, mask->recent + 1, sizeof mask->recent - 1);
	mask->recent[sizeof mask->recent - 1] = byte;
	bool ends_name = byte == '"' &&
			 (has_just_seen(mask, "\"dsn\"") || has_just_seen(mask, "\"public_key\""));
	mask->state = ends_name ? MASK_AFTER_NAME : MASK_SEEKING;
}

void dsn_mask_apply(struct dsn_mask *mask, uint8_t *text, size_t size)
{
	for (uint8_t *at = text; at < text + size; at++) {
		if (mask->state == MASK_IN_VALUE && *at != '"' && *at != '\n')
			*at = '*';
		else if (mask->state == MASK_AFTER_NAME && *at == '"')
			mask->state = MASK_IN_VALUE;
		else if (mask->state != MASK_AFTER_NAME || (*at != ':' && *at != ' '))
			seek(mask, *at);
	}
}
