#include "clients/capture/redaction.h"

#define POINTER_BYTES 6 // that are not zero
#define MAX_SEARCHED_BYTES (256 * MIB)

void redactor_init(struct redactor *r, const struct address_space *space)
{
	uint64_t size = space->secrets.end - min_u64(space->secrets.start, space->secrets.end);
	size = min_u64(size, sizeof r->secrets);
	r->size = space->memory.read(space->memory.context, space->secrets.end - size, r->secrets,
				     (size_t)size);
	r->allowance = MAX_SEARCHED_BYTES;
}

// This rules out nearly all pointers and numbers.
static bool could_be_strings(const uint8_t lane[REDACTION_LANE])
{
	size_t start = 0, end = REDACTION_LANE;
	while (start < end && !lane[start])
		start++;
	while (start < end && !lane[end - 1])
		end--;
	for (size_t i = start; i < end; i++)
		if (lane[i] ? lane[i] < '\t' : !lane[i - 1])
			return false;
	return end - start > POINTER_BYTES;
}

void redact(struct redactor *r, uint64_t address, uint8_t *bytes, size_t size)
{
	for (size_t i = -address % REDACTION_LANE;
	     i + REDACTION_LANE <= size && r->size <= r->allowance; i += REDACTION_LANE) {
		bool is_spared = address + i < r->spared.end &&
				 address + i + REDACTION_LANE > r->spared.start;
		if (is_spared || !could_be_strings(bytes + i))
			continue;
		r->allowance -= r->size;
		if (memmem(r->secrets, r->size, bytes + i, REDACTION_LANE))
			memset(bytes + i, '*', REDACTION_LANE);
	}
}
