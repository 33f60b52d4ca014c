"""An SMTP server on a free loopback port. It prints the port, then each mail as a line of JSON.

It refuses recipients whose name starts with "refused", defers those with "busy", and never answers
for those with "hangs". It takes the mail of "slow" ones but says so only after 22 s, and that of
"silent" ones but then hangs up. Its one optional argument is the JSON of `SmtpOptions` in smtp.rs, plus
"cleartext": a file that receives every byte that a client sends unencrypted.
"""

import asyncio
import email
import email.policy
import hashlib
import json
import logging
import ssl
import sys
import warnings

from aiosmtpd.smtp import SMTP, AuthResult

OPTIONS = json.loads(sys.argv[1]) if len(sys.argv) > 1 else {}


def describe(part):
    digest = hashlib.sha256(part.get_payload(decode=True)).hexdigest()
    return [part.get_filename(), part.get_content_type(), digest]


class Inbox:
    async def handle_EHLO(self, server, session, envelope, name, responses):
        if OPTIONS.get("fault") == "RefusesGreeting":
            return ["550 5.7.1 this host may not send"]
        session.host_name = name
        return responses

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("refused"):
            return f"550 5.1.1 <{address}>: no such user"
        if address.startswith("busy"):
            return "451 4.7.1 try again later"
        if address.startswith("hangs"):
            await asyncio.Future()
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        fields = {
            "greeting": session.host_name,
            "recipients": envelope.rcpt_tos,
            "headers": {name.lower(): str(value) for name, value in mail.items()},
            "text": mail.get_body(["plain"]).get_content().replace("\r\n", "\n"),
            "html": mail.get_body(["html"]).get_content(),
            "attachments": [describe(part) for part in mail.iter_attachments()],
        }
        print(json.dumps(fields), flush=True)
        if envelope.rcpt_tos[0].startswith("slow"):
            await asyncio.sleep(22)
        if envelope.rcpt_tos[0].startswith("silent"):
            server.transport.abort()
        if OPTIONS.get("fault") == "HangsUp":
            server.loop.call_soon(server.transport.close)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        if OPTIONS.get("fault") == "IgnoresQuit":
            await asyncio.Future()
        return "221 Bye"


class Server(SMTP):
    def data_received(self, data):
        if "cleartext" in OPTIONS and not self.transport.get_extra_info("ssl_object"):
            with open(OPTIONS["cleartext"], "ab") as file:
                file.write(data)
        super().data_received(data)


def authenticate(server, session, envelope, mechanism, given):
    is_right = [given.login.decode(), given.password.decode()] == OPTIONS.get("login")
    return AuthResult(success=is_right, handled=False)


def tls_context(mode):
    if mode not in (OPTIONS.get("tls") or {}):
        return None
    files = OPTIONS["tls"][mode]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files["certificate"], files["key"])
    return context


def session():
    # It would take a password before STARTTLS too, so only the client keeps that from happening.
    return Server(
        Inbox(),
        hostname="localhost",
        tls_context=tls_context("StartTls"),
        authenticator=authenticate,
        auth_required=bool(OPTIONS.get("login")),
        auth_require_tls=False,
    )


async def main():
    # Failed handshakes and a sign-in without TLS are what the tests ask for.
    logging.disable()
    warnings.simplefilter("ignore")
    loop = asyncio.get_running_loop()
    server = await loop.create_server(session, "127.0.0.1", 0, ssl=tls_context("Implicit"))
    print(server.sockets[0].getsockname()[1], flush=True)
    # However the test ends, its end of this pipe closes.
    await loop.run_in_executor(None, sys.stdin.read)


asyncio.run(main())
