"""Sends crashes of a made-up program, and asks the server about them."""

from urllib.parse import urlencode

from made_up import Program
from server_kit import SYMBOLS, problem, settle, submit

FUNCTIONS = [
    "csv::Reader::parse_row(std::string const&)",
    "csv::Writer::flush()",
    "net::Pool<net::Socket>::take(int)",
    "render_page",
    "render_font",
    "load",
    "save",
    "main",
]
PARSE, FLUSH, TAKE, PAGE, FONT, LOAD, SAVE, MAIN = FUNCTIONS
APP = Program("app", FUNCTIONS)


def upload(server, program=APP):
    assert server.request("POST", f"{SYMBOLS}?name=a.sym", program.symbols()).status == 201
    settle(server)


def send(server, function=PARSE, caller=LOAD, program=APP, **members):
    """Returns the crash's id, perhaps before it is processed."""
    send.count += 1
    members = {"product": "Demo", "version": "1.0", "nonce": f"n{send.count}"} | members
    return submit(server, program.snapshot([function, caller, MAIN], **members))


send.count = 0


def request(server, route, headers=None, **parameters):
    return server.request("GET", f"/api/v1/{route}?{urlencode(parameters, True)}", None, headers)


def ask(server, route, **parameters):
    reply = request(server, route, **parameters)
    assert reply.status == 200, reply.body
    return reply.json()


def refusal(server, route, status=400, **parameters):
    return problem(request(server, route, **parameters), status)


def found(server, query):
    page = ask(server, "crashes", q=query, limit=1000)
    assert page["total"] == len(page["items"])
    return {crash["id"] for crash in page["items"]}
