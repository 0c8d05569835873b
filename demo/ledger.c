// Totals two regions' invoices, each on a thread of its own. It has a bug: one invoice is in a
// currency that has no exchange rate, and nothing checks for that.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct rate {
	char currency[8];
	double to_euros;
};

struct invoice {
	const char *currency;
	double amount;
};

struct region {
	const char *name;
	struct invoice invoices[4];
	double total;
	pthread_t thread;
};

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static const struct rate rates[] = {
	{ "EUR", 1 },
	{ "GBP", 1.17 },
	{ "JPY", 0.0061 },
	{ "USD", 0.92 },
};

static pthread_barrier_t start_line, finish_line;

static int by_currency(const void *currency, const void *rate)
{
	return strcmp(currency, ((const struct rate *)rate)->currency);
}

// Were it inlined, a compiler could see the bug, and make of it something other than a crash.
__attribute__((noinline)) static const struct rate *find_rate(const char *currency)
{
	return bsearch(currency, rates, COUNT_OF(rates), sizeof *rates, by_currency);
}

static inline double in_euros(const struct invoice *invoice)
{
	return invoice->amount * find_rate(invoice->currency)->to_euros;
}

static int largest_first(const void *a, const void *b)
{
	double left = in_euros(a), right = in_euros(b);
	return (left < right) - (left > right);
}

static inline void rank_invoices(struct region *region)
{
	qsort(region->invoices, COUNT_OF(region->invoices), sizeof *region->invoices,
	      largest_first);
}

static void *close_books(void *argument)
{
	struct region *region = argument;
	pthread_setname_np(pthread_self(), region->name);
	pthread_barrier_wait(&start_line);
	rank_invoices(region);
	for (size_t i = 0; i < COUNT_OF(region->invoices); i++)
		region->total += in_euros(&region->invoices[i]);
	pthread_barrier_wait(&finish_line);
	return NULL;
}

int main(void)
{
	static struct region regions[] = {
		{ "americas",
		  .invoices = { { "USD", 120 }, { "USD", 75.5 }, { "EUR", 18 }, { "JPY", 9800 } } },
		{ "europe",
		  .invoices = { { "EUR", 310 }, { "GBP", 42 }, { "CHF", 260 }, { "EUR", 12.9 } } },
	};
	pthread_barrier_init(&start_line, NULL, COUNT_OF(regions) + 1);
	pthread_barrier_init(&finish_line, NULL, COUNT_OF(regions));
	for (size_t i = 0; i < COUNT_OF(regions); i++)
		pthread_create(&regions[i].thread, NULL, close_books, &regions[i]);
	pthread_barrier_wait(&start_line);
	for (size_t i = 0; i < COUNT_OF(regions); i++) {
		pthread_join(regions[i].thread, NULL);
		printf("%-10s %10.2f EUR\n", regions[i].name, regions[i].total);
	}
	return 0;
}
