#include "store/search/typical.h"

static struct contender leader_of(const struct typical *typical)
{
	struct contender leader = { 0 };
	vector_each(contender, &typical->contenders)
		if (contender->count > leader.count)
			leader = *contender;
	return leader;
}

static size_t count_above(const struct typical *typical, int64_t floor)
{
	size_t count = 0;
	vector_each(contender, &typical->contenders)
		count += contender->count > floor;
	return count;
}

// Half or more go at once, so that it is seldom done.
static void forget_rarest(struct typical *typical)
{
	int64_t floor = 1;
	while (count_above(typical, floor) > MAX_CONTENDERS / 2)
		floor *= 2;
	uint64_t leader = leader_of(typical).key;
	size_t count = 0;
	counter_clear(&typical->places);
	vector_each(contender, &typical->contenders) {
		if (contender->count <= floor && contender->key != leader)
			continue;
		typical->contenders.items[count++] = *contender;
		counter_add(&typical->places, contender->key, (int64_t)count);
	}
	typical->contenders.count = count;
}

void typical_add(struct typical *typical, const struct hit *hit)
{
	if (!hit->crash)
		return;
	uint64_t key = (uint64_t)hit->shape + 1;
	int64_t place = counter_get(&typical->places, key);
	if (place) {
		typical->contenders.items[place - 1].count++;
		return;
	}
	if (typical->contenders.count == MAX_CONTENDERS)
		forget_rarest(typical);
	if (vector_push(&typical->contenders, (struct contender){ hit->crash, 1, key }))
		counter_add(&typical->places, key, (int64_t)typical->contenders.count);
}

struct contender typical_finish(struct typical *typical, struct db *db)
{
	struct contender leader = leader_of(typical);
	if (typical->contenders.failed || typical->places.failed)
		db_fail_for_memory(db);
	vector_deinit(&typical->contenders);
	counter_deinit(&typical->places);
	return leader;
}
