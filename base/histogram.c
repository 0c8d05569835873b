#include "base/histogram.h"

const int64_t histogram_bounds[HISTOGRAM_BOUNDS] = {
	250,	500,	1000,	2500,	 5000,	  10000,    25000,    50000,
	100000, 250000, 500000, 1000000, 2500000, 10000000, 60000000, 300000000,
};

void histogram_add(struct histogram *histogram, int64_t time)
{
	size_t bucket = 0;
	while (bucket < HISTOGRAM_BOUNDS && time > histogram_bounds[bucket])
		bucket++;
	atomic_fetch_add_explicit(&histogram->buckets[bucket], 1, memory_order_relaxed);
	atomic_fetch_add_explicit(&histogram->sum, time > 0 ? (uint64_t)time : 0,
				  memory_order_relaxed);
}
