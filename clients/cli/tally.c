#include "clients/cli/tally.h"

#include "clients/cli/table.h"

void tally_add(struct tally *tally, const char *product, const char *signature, const char *path)
{
	struct buffer key = { 0 };
	buffer_printf(&key, "%s%c%s", product, 0, signature);
	uint32_t number = intern(&tally->keys, buffer_bytes(&key));
	tally->keys.failed |= key.failed || tally->groups.failed;
	buffer_deinit(&key);
	if (tally->keys.failed)
		return;
	if (number < tally->groups.count)
		tally->groups.items[number].count++;
	else
		vector_push(&tally->groups,
			    (struct tallied_group){
				    arena_string(&tally->arena, bytes_of_string(product)),
				    arena_string(&tally->arena, bytes_of_string(signature)), path,
				    1 });
}

static int by_count(const void *left, const void *right)
{
	const struct tallied_group *a = left, *b = right;
	return COMPARE(b->count, a->count) ?: strcmp(a->product, b->product) ?: strcmp(a->signature, b->signature);
}

void tally_print(struct tally *tally)
{
	static const struct column columns[] = {
		{ "CRASHES", .is_number = true },
		{ "PRODUCT", .may_shrink = true },
		{ "SIGNATURE", .style = STYLE_STRONG, .may_shrink = true },
		{ "EXAMPLE", .style = STYLE_PLACE },
		{ 0 },
	};
	struct table table = { .columns = columns };
	vector_sort(&tally->groups, by_count);
	vector_each(group, &tally->groups) {
		table_add(&table, "%zu", group->count);
		table_add(&table, "%s", group->product);
		table_add(&table, "%s", group->signature);
		table_add(&table, "%s", group->example);
	}
	table.arena.failed |= tally->keys.failed || tally->groups.failed || tally->arena.failed;
	table_print(&table);
}

void tally_deinit(struct tally *tally)
{
	interner_deinit(&tally->keys);
	vector_deinit(&tally->groups);
	arena_deinit(&tally->arena);
}
