// A QUERY on the command line. For the main thread only. A command that takes one goes like this:
//
//	usage.takes_negations = true;
//	char **operands = argv + options_parse(&usage, argc, argv);
//	remote_init(&remote, &usage);
//	query_from_operands(&remote, operands);
//	... remote_call, with query_parameter(&remote) in the route, or remote.query in the body ...
//	return remote_exit_status(&remote, ok);
#pragma once

#include "clients/cli/remote.h"

// Joins the operands with spaces, and puts back the quotes that the shell took from
// key:"some words". The result, "" if there are none, becomes `remote->query`, so that the
// server's complaint about it is shown with a mark under the mistake.
const char *query_from_operands(struct remote *remote, char *const *operands);

// "&q=QUERY", escaped, as remote_list takes it; "?&q=" is as good as "?q=" to the server.
const char *query_parameter(struct remote *remote);
