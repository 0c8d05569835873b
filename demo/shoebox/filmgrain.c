// A plug-in from another maker, who sends no symbols.
#include "shoebox.h"

#include <stdio.h>

struct film_stock {
	unsigned seed, coarseness;
};

void shoebox_filter(unsigned char *pixels, size_t size, int strength);

OPAQUE static const struct film_stock *find_stock(int strength)
{
	static const struct film_stock stocks[] = { { 7, 2 }, { 11, 5 }, { 13, 9 }, { 17, 14 } };
	size_t index = (size_t)strength * COUNT_OF(stocks) / 100;
	return index < COUNT_OF(stocks) ? &stocks[index] : NULL;
}

// Bug: there is no stock for a strength of exactly 100.
OPAQUE static unsigned sample_grain(int strength, size_t position)
{
	const struct film_stock *stock = find_stock(strength);
	return (unsigned)(position * stock->seed % stock->coarseness);
}

OPAQUE static void blend_row(unsigned char *row, size_t size, int strength)
{
	for (size_t x = 0; x < size; x++)
		row[x] += sample_grain(strength, x);
}

void shoebox_filter(unsigned char *pixels, size_t size, int strength)
{
	for (size_t y = 0; y < size; y++)
		blend_row(pixels + y * size, size, strength);
	printf("added grain at %d%%\n", strength);
}
