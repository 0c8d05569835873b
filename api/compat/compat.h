// The steps of the routes that speak other tools' protocols, for the table in api/routes.c.
#pragma once

#include "api/route.h"

// Crashes in

void prepare_submit(struct call *call);
void post_submit(struct call *call);
void prepare_envelope(struct call *call);
void post_envelope(struct call *call);

// Symbols in

void prepare_symbol_form(struct call *call);
void post_symbol_form(struct call *call);

void get_symbol_status(struct call *call);
void create_upload(struct call *call);
void prepare_upload_content(struct call *call);
void put_upload_content(struct call *call);
void prepare_completion(struct call *call);
void complete_upload(struct call *call);

void get_sentry_scopes(struct call *call);
void get_chunk_rules(struct call *call);
void prepare_chunks(struct call *call);
void post_chunks(struct call *call);
void prepare_assembly(struct call *call);
void post_assembly(struct call *call);

// Symbols out

void get_debuginfo(struct call *call);
void get_executable(struct call *call);
void get_section(struct call *call);
void prepare_symbolication(struct call *call);
void post_symbolication(struct call *call);
void get_breakpad_symbols(struct call *call);
