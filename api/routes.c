#include "api/compat/compat.h"
#include "api/json_body.h"
#include "api/metrics/metrics.h"
#include "api/native/native.h"
#include "api/web/web.h"

const struct route routes[] = {
	{ "GET", "/healthz", MAY_PROBE, NULL, get_health },
	{ "GET", "/readyz", MAY_PROBE, NULL, get_readiness },
	{ "GET", "/metrics", MAY_READ, NULL, get_metrics },
	{ "GET", "/api/v1/openapi.json", MAY_ANYONE, NULL, get_openapi },

	{ "POST", "/api/v1/symbols", MAY_UPLOAD_SYMBOLS, prepare_symbols, post_symbols },
	{ "GET", "/api/v1/symbols", MAY_LIST_SYMBOLS, NULL, list_symbols },
	{ "DELETE", "/api/v1/symbols", MAY_DELETE, NULL, delete_symbols },
	{ "GET", "/api/v1/symbols/missing", MAY_LIST_SYMBOLS, NULL, list_missing_symbols },
	{ "POST", "/api/v1/symbols/*", MAY_UPLOAD_SYMBOLS, NULL, post_held_symbols },
	{ "DELETE", "/api/v1/symbols/*", MAY_DELETE, NULL, delete_symbols },
	{ "PUT", "/api/v1/symbols/*/pin", MAY_UPLOAD_SYMBOLS, NULL, pin_symbols },
	{ "DELETE", "/api/v1/symbols/*/pin", MAY_DELETE, NULL, unpin_symbols },

	{ "POST", "/api/v1/crashes", MAY_SUBMIT, prepare_crash, post_crash },
	{ "GET", "/api/v1/crashes", MAY_READ, NULL, list_crashes },
	{ "GET", "/api/v1/crashes/*", MAY_READ, NULL, get_crash },
	{ "DELETE", "/api/v1/crashes/*", MAY_DELETE, NULL, delete_crash },
	{ "GET", "/api/v1/crashes/*/raw", MAY_DOWNLOAD, NULL, get_crash_file },
	{ "GET", "/api/v1/crashes/*/attachments/*", MAY_DOWNLOAD, NULL, get_crash_file },
	{ "POST", "/api/v1/unwind", MAY_READ, prepare_unwind, post_unwind },
	{ "GET", "/api/v1/usage", MAY_READ, NULL, get_usage },

	{ "GET", "/api/v1/fields", MAY_READ, NULL, list_fields },
	{ "GET", "/api/v1/timeline", MAY_READ, NULL, get_timeline },
	{ "GET", "/api/v1/breakdown", MAY_READ, NULL, get_breakdown },
	{ "GET", "/api/v1/compare", MAY_READ, NULL, get_comparison },

	{ "GET", "/api/v1/groups", MAY_READ, NULL, list_groups },
	{ "GET", "/api/v1/groups/*", MAY_READ, NULL, get_group },
	{ "PATCH", "/api/v1/groups/*", MAY_TRIAGE, prepare_triage, patch_group },
	{ "POST", "/api/v1/groups/*/notes", MAY_TRIAGE, prepare_triage, post_note },
	{ "POST", "/api/v1/groups/*/merge", MAY_TRIAGE, prepare_triage, merge_groups },
	{ "POST", "/api/v1/groups/*/unmerge", MAY_TRIAGE, prepare_triage, unmerge_groups },
	{ "GET", "/api/v1/groups/*/history", MAY_READ, NULL, list_group_history },
	{ "GET", "/api/v1/history", MAY_ADMINISTER, NULL, list_history },

	{ "POST", "/api/v1/reprocess", MAY_TRIAGE, prepare_batch, post_reprocess },
	{ "POST", "/api/v1/delete", MAY_DELETE, prepare_batch, post_delete },
	{ "GET", "/api/v1/jobs", MAY_READ, NULL, list_jobs },
	{ "GET", "/api/v1/jobs/*", MAY_READ, NULL, get_job },
	{ "POST", "/api/v1/jobs/*/cancel", MAY_TRIAGE, NULL, cancel_job },

	{ "POST", "/api/v1/webhooks", MAY_ADMINISTER, prepare_webhook, post_webhook },
	{ "GET", "/api/v1/webhooks", MAY_ADMINISTER, NULL, list_webhooks },
	{ "DELETE", "/api/v1/webhooks/*", MAY_ADMINISTER, NULL, delete_webhook },
	{ "POST", "/api/v1/webhooks/*/test", MAY_ADMINISTER, NULL, test_webhook },

	{ "POST", "/api/v1/tokens", MAY_ADMINISTER, prepare_small_json, post_token },
	{ "GET", "/api/v1/tokens", MAY_ADMINISTER, NULL, list_tokens },
	{ "DELETE", "/api/v1/tokens/*", MAY_ADMINISTER, NULL, delete_token },

	{ "GET", "/api/v1/session", MAY_ANYONE, NULL, get_session },
	{ "POST", "/api/v1/session", MAY_ANYONE, prepare_small_json, post_session },
	{ "DELETE", "/api/v1/session", MAY_ANYONE, NULL, delete_session },
	{ "GET", "/api/v1/source-links", MAY_READ, NULL, list_source_links },
	{ "PUT", "/api/v1/source-links", MAY_ADMINISTER, prepare_source_links, put_source_links },

	// The web UI, whose files hold no data. clients/web/src/app.tsx has the same list of pages.
	{ "GET", "/", MAY_ANYONE, NULL, get_page },
	{ "GET", "/groups/*/", MAY_ANYONE, NULL, get_page },
	{ "GET", "/crashes/*/", MAY_ANYONE, NULL, get_page },
	{ "GET", "/search/", MAY_ANYONE, NULL, get_page },
	{ "GET", "/compare/", MAY_ANYONE, NULL, get_page },
	{ "GET", "/symbols/", MAY_ANYONE, NULL, get_page },
	{ "GET", "/settings/", MAY_ANYONE, NULL, get_page },
	{ "GET", "/setup/", MAY_ANYONE, NULL, get_page },
	{ "GET", "/assets/*", MAY_ANYONE, NULL, get_asset },

	// Crashpad, Breakpad, Electron and Firefox; sentry-native.
	{ "POST", "/submit", MAY_SUBMIT, prepare_submit, post_submit },
	{ "POST", "/api/*/minidump/", MAY_SUBMIT, prepare_submit, post_submit },
	{ "POST", "/api/*/envelope/", MAY_SUBMIT, prepare_envelope, post_envelope },

	// Breakpad's sym_upload. It sends no key with the PUT, whose URL is a secret in its place.
	{ "POST", "/symupload", MAY_UPLOAD_SYMBOLS, prepare_symbol_form, post_symbol_form },
	{ "GET", "/v1/symbols/*/*:checkStatus", MAY_UPLOAD_SYMBOLS, NULL, get_symbol_status },
	{ "POST", "/v1/uploads:create", MAY_UPLOAD_SYMBOLS, prepare_small_json, create_upload },
	{ "PUT", "/v1/uploads/*", MAY_ANYONE, prepare_upload_content, put_upload_content },
	{ "POST", "/v1/uploads/*:complete", MAY_UPLOAD_SYMBOLS, prepare_completion,
	  complete_upload },

	// sentry-cli debug-files upload.
	{ "GET", "/api/0/", MAY_UPLOAD_SYMBOLS, NULL, get_sentry_scopes },
	{ "GET", "/api/0/organizations/*/chunk-upload/", MAY_UPLOAD_SYMBOLS, NULL,
	  get_chunk_rules },
	{ "POST", "/api/0/organizations/*/chunk-upload/", MAY_UPLOAD_SYMBOLS, prepare_chunks,
	  post_chunks },
	{ "POST", "/api/0/projects/*/*/files/difs/assemble/", MAY_UPLOAD_SYMBOLS, prepare_assembly,
	  post_assembly },

	// debuginfod; Mozilla's symbolication; Breakpad's symbol servers.
	{ "GET", "/buildid/*/debuginfo", MAY_FETCH_SYMBOLS, NULL, get_debuginfo },
	{ "GET", "/buildid/*/executable", MAY_FETCH_SYMBOLS, NULL, get_executable },
	{ "GET", "/buildid/*/section/*", MAY_FETCH_SYMBOLS, NULL, get_section },
	{ "POST", "/symbolicate/v5", MAY_FETCH_SYMBOLS, prepare_symbolication, post_symbolication },
	{ "GET", "/*/*/*.sym", MAY_FETCH_SYMBOLS, NULL, get_breakpad_symbols },
	{ 0 },
};

_Static_assert(COUNT_OF(routes) <= MAX_ROUTES, "each route has counters of its own");
