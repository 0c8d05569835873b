#include "store/catalog/postgres/libpq.h"

#include "base/library.h"

#include <pthread.h>

#define WANTED(name) { "PQ" #name, (void *)&pq.name },

struct libpq pq;

bool libpq_load(struct error *err)
{
	static const struct library_function wanted[] = { LIBPQ_FUNCTIONS(WANTED) };
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static bool is_loaded;
	pthread_mutex_lock(&lock);
	bool ok = is_loaded =
		is_loaded || library_load("libpq.so.5", wanted, COUNT_OF(wanted), err);
	pthread_mutex_unlock(&lock);
	return ok;
}
