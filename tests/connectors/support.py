"""A project that refunds through a provider, and a web server that says what it is told to."""

import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from pursuant import Actor, Gate, Money, current_operation
from tests.support import write

AGENT = Actor("agent-7", "agent")
LEAD = Actor("lead", keys=["refunds:approve", "policy:decide", "operations:settle"])

REFUNDS = {
    "policy.md": "# Limits\n\nA refund above $100 needs a lead. We refund only what is left.\n",
    "pursuant.yaml": """
        version: 1
        sources: {policy: policy.md}
        actions:
          refund:
            args: {charge_id: text, amount: money}
            rules:
              too_much:
                refuse: money(args.amount) > facts.charges[args.charge_id].refundable
                cite: {doc: policy, quote: "We refund only what is left."}
              large:
                approval: money(args.amount) > money(100, "USD")
                by: refunds:approve
                cite: {doc: policy, quote: "A refund above $100 needs a lead."}
            otherwise: allow
          refund_unchecked:
            args: {charge_id: text, amount: money}
            otherwise: allow
    """,
}


class Clock:
    def __init__(self):
        self.now = datetime(2027, 3, 1, tzinfo=UTC)

    def __call__(self):
        return self.now

    def skip(self, **duration):
        self.now += timedelta(**duration)


def refund_gate(folder, ledger, provider, clock):
    def refund(charge_id, amount):
        return provider.refund(charge_id, amount, current_operation())

    def find(operation):
        return provider.find(operation.arguments["charge_id"], operation)

    actions = ("refund", "refund_unchecked")
    return Gate.open(
        write(folder, REFUNDS),
        ledger,
        facts={"charges": provider.charge},
        tools=dict.fromkeys(actions, refund),
        reconcile=dict.fromkeys(actions, find),
        clock=clock,
    )


def pay(gate, amount=20, currency="USD", charge="ch_1", key="k", action="refund_unchecked"):
    arguments = {"charge_id": charge, "amount": Money(amount, currency)}
    return gate.call(action, arguments, actor=AGENT, key=key)


class Web:
    """`reply` is (status, body[, headers]), or a function of the handler that writes its own."""

    def __init__(self, tls=None):
        self.requests, self.reply, self.closing = [], (200, b"{}"), threading.Event()
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                web.requests.append(
                    SimpleNamespace(path=self.path, headers=self.headers, body=body)
                )
                with suppress(OSError):
                    if reply := web.reply(self) if callable(web.reply) else web.reply:
                        self.answer(*reply)

            def answer(self, status, body=b"", headers=None):
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()
