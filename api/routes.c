#include "api/compat/submit.h"
#include "api/native/native.h"

const struct route routes[] = {
	{ "GET", "/healthz", MAY_ANYONE, NULL, get_health },

	{ "POST", "/api/v1/symbols", MAY_UPLOAD_SYMBOLS, prepare_symbols, post_symbols },
	{ "GET", "/api/v1/symbols", MAY_LIST_SYMBOLS, NULL, list_symbols },
	{ "DELETE", "/api/v1/symbols", MAY_DELETE, NULL, delete_symbols },
	{ "POST", "/api/v1/symbols/*", MAY_UPLOAD_SYMBOLS, NULL, post_held_symbols },
	{ "DELETE", "/api/v1/symbols/*", MAY_DELETE, NULL, delete_symbols },

	{ "POST", "/api/v1/crashes", MAY_SUBMIT, prepare_crash, post_crash },
	{ "GET", "/api/v1/crashes", MAY_READ, NULL, list_crashes },
	{ "GET", "/api/v1/crashes/*", MAY_READ, NULL, get_crash },
	{ "GET", "/api/v1/crashes/*/raw", MAY_DOWNLOAD, NULL, get_crash_file },
	{ "GET", "/api/v1/crashes/*/attachments/*", MAY_DOWNLOAD, NULL, get_crash_file },
	{ "POST", "/api/v1/unwind", MAY_READ, prepare_unwind, post_unwind },

	{ "POST", "/submit", MAY_SUBMIT, prepare_submit, post_submit },
	{ 0 },
};
