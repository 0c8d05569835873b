#include "tests/fuzz/fuzz.h"

#include <libdeflate.h>
#include <stdlib.h>

void input_split(struct input *input, struct bytes whole)
{
	*input = (struct input){ .dice = libdeflate_crc32(0, whole.data, whole.size) };
	for (struct input_member *member = input->members;;) {
		const uint8_t *mark =
			++input->count < MAX_MEMBERS && whole.size > 0
				? memmem(whole.data, whole.size, MEMBER_MARK, strlen(MEMBER_MARK))
				: NULL;
		member->contents = whole;
		if (!mark)
			return;
		member->contents.size = (size_t)(mark - whole.data);
		whole = bytes_from(whole, member->contents.size + strlen(MEMBER_MARK));
		struct bytes name = bytes_take_until(&whole, '\n');
		member++;
		if (name.size > 0)
			memcpy(member->name, name.data,
			       min_u64(name.size, sizeof member->name - 1));
	}
}

struct bytes exact_copy(struct bytes original)
{
	if (original.size == 0)
		return (struct bytes){ 0 }; // as an empty file is mapped
	void *copy = malloc(original.size);
	require(copy);
	return (struct bytes){ memcpy(copy, original.data, original.size), original.size };
}

void free_copy(struct bytes copy)
{
	free((void *)copy.data);
}
