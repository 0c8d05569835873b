// These figures take a pass over the ledger, which grows with the crashes. So they are kept for a
// multiple of the time that they took: however large the store and however many scrape it, they
// cost a bounded share of one thread.
#include "store/stock.h"
#include "api/metrics/exposition.h"
#include "api/metrics/metrics.h"
#include "store/search/wanted.h"

#define KEEPING_FACTOR 200
#define MAX_NAMED_MODULES 10

static struct {
	pthread_mutex_t lock;
	struct buffer text;
	int64_t end;
} kept = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void write_stock(struct buffer *out, const struct stock *stock)
{
	expose_gauge(out, "unspool_stored_crashes", "Crashes that are kept, and are in a group.",
		     (uint64_t)stock->crashes);
	expose_gauge(out, "unspool_stored_groups", "Groups, without those merged into others.",
		     (uint64_t)stock->groups);
	expose_gauge(out, "unspool_stored_symbol_files", "Symbol files.",
		     (uint64_t)stock->symbol_files);
	expose_gauge(out, "unspool_broken_modules", "Modules whose index cannot be built again.",
		     (uint64_t)stock->broken_modules);
}

static void write_missing(struct buffer *out, const struct wanted_list *wanted)
{
	expose_gauge(out, "unspool_missing_modules", "Modules whose symbols stored crashes lack.",
		     (uint64_t)wanted->page.total);
	struct family family = family_begin(out, "unspool_missing_module_crashes", "gauge",
					    "Crashes that lack each of the most wanted modules.");
	for (size_t i = 0; i < wanted->page.count; i++) {
		const struct lacking_module *module = &wanted->modules[i];
		family_count(family,
			     LABELS({ "module", module->name },
				    { "debug_id", module->debug_id ?: "" },
				    { "code_id", module->code_id ?: "" }),
			     (uint64_t)module->crashes);
	}
}

static bool take_stock(struct buffer *out, struct store *store)
{
	struct arena arena = { 0 };
	struct query everything = { .arena = &arena };
	struct wanted_list wanted = { .query = &everything, .page.limit = MAX_NAMED_MODULES };
	struct stock stock;
	struct error err;
	bool ok = catalog_read(store->catalog, stock_read, &stock, &err) &&
		  catalog_read(store->catalog, wanted_list_read, &wanted, &err) && !arena.failed;
	if (ok) {
		write_stock(out, &stock);
		write_missing(out, &wanted);
	}
	arena_deinit(&arena);
	return ok && !out->failed;
}

bool expose_stock(struct buffer *out, struct store *store)
{
	pthread_mutex_lock(&kept.lock);
	int64_t start = histogram_clock();
	bool ok = start < kept.end;
	if (!ok) {
		buffer_deinit(&kept.text);
		ok = take_stock(&kept.text, store);
		kept.end = ok ? start + (histogram_clock() - start) * KEEPING_FACTOR : 0;
	}
	if (ok)
		buffer_append(out, kept.text.data, kept.text.size);
	pthread_mutex_unlock(&kept.lock);
	return ok;
}
