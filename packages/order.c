#include "packages/order.h"

bool may_be_companion(struct bytes file)
{
	struct arena scratch = { 0 };
	struct object_summary summary;
	bool is_alone = unspool_describe(file, "", &scratch, &summary, &(struct error){ 0 }) &&
			!summary.family;
	arena_deinit(&scratch);
	return is_alone;
}

void put_companions_first(member_list *members, struct bytes bundle)
{
	member_list rest = { 0 };
	size_t early = 0;
	vector_each(member, members) {
		// With no memory for it, a member merely comes sooner than it might.
		if (may_be_companion(bytes_clip(bundle, member->offset, member->size)) ||
		    !vector_push(&rest, *member))
			members->items[early++] = *member;
	}
	vector_each(member, &rest)
		members->items[early++] = *member;
	vector_deinit(&rest);
}
