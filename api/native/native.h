// The steps of Unspool's own routes, for the table in api/routes.c.
#pragma once

#include "api/route.h"

void get_health(struct call *call);
void get_openapi(struct call *call);

void prepare_symbols(struct call *call);
void post_symbols(struct call *call);
void post_held_symbols(struct call *call);
void list_symbols(struct call *call);
void delete_symbols(struct call *call);

void prepare_crash(struct call *call);
void post_crash(struct call *call);
void prepare_unwind(struct call *call);
void post_unwind(struct call *call);

void list_crashes(struct call *call);
void get_crash(struct call *call);
void get_crash_file(struct call *call);
void list_groups(struct call *call);
void get_usage(struct call *call);

void post_token(struct call *call);
void list_tokens(struct call *call);
void delete_token(struct call *call);
