"""An SMTP server on a free loopback port. It prints the port, then each mail as a line of JSON.

It refuses recipients whose name starts with "refused", defers those with "busy", and never answers
for those with "hangs".
"""

import asyncio
import email
import email.policy
import json
import sys

from aiosmtpd.smtp import SMTP


class Inbox:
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
            "recipients": envelope.rcpt_tos,
            "headers": {name.lower(): str(value) for name, value in mail.items()},
            "text": mail.get_body(["plain"]).get_content().replace("\r\n", "\n"),
            "html": mail.get_body(["html"]).get_content(),
        }
        print(json.dumps(fields), flush=True)
        return "250 OK"


async def main():
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(Inbox(), hostname="localhost"), "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    # However the test ends, its end of this pipe closes.
    await loop.run_in_executor(None, sys.stdin.read)


asyncio.run(main())
