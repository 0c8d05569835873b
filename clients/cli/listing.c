#include "clients/cli/listing.h"

#include "clients/cli/members.h"

#define MAX_LIMIT 1000000000

uint64_t read_limit(const struct usage *usage, const char *text)
{
	return strcmp(text, "all") == 0 ? UINT64_MAX
					: options_count(usage, "--limit", text, MAX_LIMIT);
}

void listing_init(struct listing *listing, struct usage usage, int argc, char **argv)
{
	usage.takes_negations = true;
	usage.max_operands = SIZE_MAX;
	char **operands = argv + options_parse(&usage, argc, argv);
	const char *usual = listing->remote.json ? "all" : DEFAULT_ROWS;
	listing->limit = read_limit(&usage, listing->limit_option ?: usual);
	remote_init(&listing->remote, &usage);
	query_from_operands(&listing->remote, operands);
}

int listing_finish(struct listing *listing, bool ok)
{
	int status = remote_exit_status(&listing->remote, ok);
	json_decref(listing->first_page);
	remote_deinit(&listing->remote);
	return status;
}

static bool take_page(void *context, json_t *page)
{
	struct listing *listing = context;
	listing->first_page = listing->first_page ?: json_incref(page);
	size_t i;
	const json_t *item;
	json_array_foreach(json_object_get(page, "items"), i, item) {
		if (listing->remote.json)
			print_json_line(item);
		else
			listing->add_row(&listing->table, item);
		listing->shown++;
	}
	return true;
}

bool listing_print(struct listing *listing, const char *route, const char *parameters)
{
	struct remote *remote = &listing->remote;
	const char *filter =
		arena_printf(&remote->arena, "%s%s", query_parameter(remote), parameters);
	bool ok = remote_pages(remote, route, filter, listing->limit, take_page, listing);
	table_print(&listing->table);
	return ok;
}

void listing_print_total(const struct listing *listing, const char *noun, const char *ending,
			 const char *rest)
{
	intmax_t total = member_number(listing->first_page, "total");
	bool is_bound = json_is_true(json_object_get(listing->first_page, "total_is_lower_bound"));
	bool is_cut = listing->shown < total;
	if (is_cut)
		print(STYLE_FAINT, "%jd of %s", listing->shown, is_bound ? "over " : "");
	intmax_t count = is_cut ? total : listing->shown;
	print(STYLE_FAINT, "%jd %s%s%s%s", count, noun, plural(count, ending), rest,
	      is_cut ? "; --limit shows more" : "");
	end_line();
}

void complain_of_no_match(const struct remote *remote)
{
	if (*remote->query)
		complain("no crash matches %s", remote->query);
	else
		complain("the server holds no crashes; send some with: unspool submit PATH");
}
