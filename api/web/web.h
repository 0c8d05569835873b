// The web UI's files, which are part of the program, for the table in api/routes.c.
#pragma once

#include "api/route.h"

// One page serves for every view: its script reads the URL.
void get_page(struct call *call);
void get_asset(struct call *call);
