"""Which roles each route is meant for."""

from server_kit import route_table

ROLES = {"submit", "symbols", "read", "triage", "admin"}
ANYONE = ROLES | {None}
ADMINS = {"admin"}
SENDERS = ADMINS | {"submit"}
UPLOADERS = ADMINS | {"symbols"}
TRIAGERS = ADMINS | {"triage"}
READERS = TRIAGERS | {"read"}
# Who is meant to get in. A route that is added to the server's table has to be added here.
WELCOME = {
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /metrics": READERS,
    "GET /api/v1/openapi.json": ANYONE,
    "POST /api/v1/symbols": UPLOADERS,
    "GET /api/v1/symbols": UPLOADERS | READERS,
    "DELETE /api/v1/symbols": ADMINS,
    "POST /api/v1/symbols/*": UPLOADERS,
    "DELETE /api/v1/symbols/*": ADMINS,
    "POST /api/v1/crashes": SENDERS,
    "GET /api/v1/crashes": READERS,
    "GET /api/v1/crashes/*": READERS,
    "GET /api/v1/crashes/*/raw": ADMINS,
    "GET /api/v1/crashes/*/attachments/*": ADMINS,
    "POST /api/v1/unwind": READERS,
    "GET /api/v1/groups": READERS,
    "GET /api/v1/usage": READERS,
    "GET /api/v1/symbols/missing": UPLOADERS | READERS,
    "PUT /api/v1/symbols/*/pin": UPLOADERS,
    "DELETE /api/v1/symbols/*/pin": ADMINS,
    "DELETE /api/v1/crashes/*": ADMINS,
    "GET /api/v1/fields": READERS,
    "GET /api/v1/timeline": READERS,
    "GET /api/v1/breakdown": READERS,
    "GET /api/v1/compare": READERS,
    "GET /api/v1/groups/*": READERS,
    "PATCH /api/v1/groups/*": TRIAGERS,
    "POST /api/v1/groups/*/notes": TRIAGERS,
    "POST /api/v1/groups/*/merge": TRIAGERS,
    "POST /api/v1/groups/*/unmerge": TRIAGERS,
    "GET /api/v1/groups/*/history": READERS,
    "GET /api/v1/history": ADMINS,
    "POST /api/v1/reprocess": TRIAGERS,
    "POST /api/v1/delete": ADMINS,
    "GET /api/v1/jobs": READERS,
    "GET /api/v1/jobs/*": READERS,
    "POST /api/v1/jobs/*/cancel": TRIAGERS,
    "POST /api/v1/webhooks": ADMINS,
    "GET /api/v1/webhooks": ADMINS,
    "DELETE /api/v1/webhooks/*": ADMINS,
    "POST /api/v1/webhooks/*/test": ADMINS,
    "POST /api/v1/tokens": ADMINS,
    "GET /api/v1/tokens": ADMINS,
    "DELETE /api/v1/tokens/*": ADMINS,
    "GET /api/v1/session": ANYONE,
    "POST /api/v1/session": ANYONE,  # who has a token in the body
    "DELETE /api/v1/session": ANYONE,
    "GET /api/v1/source-links": READERS,
    "PUT /api/v1/source-links": ADMINS,
    "GET /": ANYONE,
    "GET /groups/*/": ANYONE,
    "GET /crashes/*/": ANYONE,
    "GET /search/": ANYONE,
    "GET /compare/": ANYONE,
    "GET /symbols/": ANYONE,
    "GET /settings/": ANYONE,
    "GET /setup/": ANYONE,
    "GET /assets/*": ANYONE,
    "POST /submit": SENDERS,
    "POST /api/*/minidump/": SENDERS,
    "POST /api/*/envelope/": SENDERS,
    "POST /symupload": UPLOADERS,
    "GET /v1/symbols/*/*:checkStatus": UPLOADERS,
    "POST /v1/uploads:create": UPLOADERS,
    "PUT /v1/uploads/*": ANYONE,  # who has a ticket
    "POST /v1/uploads/*:complete": UPLOADERS,
    "GET /api/0/": UPLOADERS,
    "GET /api/0/organizations/*/chunk-upload/": UPLOADERS,
    "POST /api/0/organizations/*/chunk-upload/": UPLOADERS,
    "POST /api/0/projects/*/*/files/difs/assemble/": UPLOADERS,
    "GET /buildid/*/debuginfo": UPLOADERS | READERS,
    "GET /buildid/*/executable": UPLOADERS | READERS,
    "GET /buildid/*/section/*": UPLOADERS | READERS,
    "POST /symbolicate/v5": UPLOADERS | READERS,
    "GET /*/*/*.sym": UPLOADERS | READERS,
}


def every_route():
    """A request to each entry in the server's own table, and the roles that it is meant for."""
    for method, pattern in route_table():
        yield method, pattern.replace("*", "1"), WELCOME[f"{method} {pattern}"]
