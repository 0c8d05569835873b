// The steps of Unspool's own routes, for the table in api/routes.c.
#pragma once

#include "api/route.h"

void get_health(struct call *call);
void get_readiness(struct call *call);
void get_openapi(struct call *call);

void prepare_symbols(struct call *call);
void post_symbols(struct call *call);
void post_held_symbols(struct call *call);
void list_symbols(struct call *call);
void delete_symbols(struct call *call);
void list_missing_symbols(struct call *call);
void pin_symbols(struct call *call);
void unpin_symbols(struct call *call);

void prepare_crash(struct call *call);
void post_crash(struct call *call);
void prepare_unwind(struct call *call);
void post_unwind(struct call *call);

void list_crashes(struct call *call);
void get_crash(struct call *call);
void get_crash_file(struct call *call);
void get_usage(struct call *call);

void list_fields(struct call *call);
void get_timeline(struct call *call);
void get_breakdown(struct call *call);
void get_comparison(struct call *call);

void list_groups(struct call *call);
void get_group(struct call *call);
void prepare_triage(struct call *call);
void patch_group(struct call *call);
void post_note(struct call *call);
void merge_groups(struct call *call);
void unmerge_groups(struct call *call);
void list_group_history(struct call *call);
void list_history(struct call *call);

void delete_crash(struct call *call);
void prepare_batch(struct call *call);
void post_reprocess(struct call *call);
void post_delete(struct call *call);
void list_jobs(struct call *call);
void get_job(struct call *call);
void cancel_job(struct call *call);

void prepare_webhook(struct call *call);
void post_webhook(struct call *call);
void list_webhooks(struct call *call);
void delete_webhook(struct call *call);
void test_webhook(struct call *call);

void get_session(struct call *call);
void post_session(struct call *call);
void delete_session(struct call *call);

void list_source_links(struct call *call);
void prepare_source_links(struct call *call);
void put_source_links(struct call *call);

void post_token(struct call *call);
void list_tokens(struct call *call);
void delete_token(struct call *call);
