"""Sends one message with Qpid Proton, with properties of types that few clients have.

The arguments are a URL and an address, and then a user and a password; or for a hub, the name of its key and the key.
"""

import base64
import hashlib
import hmac
import sys
import time
import uuid

from proton import Message, char, decimal32, decimal64, symbol, timestamp, ulong
from proton.utils import BlockingConnection

url, address, user, secret = sys.argv[1:]
if address == "orders":
    connection = BlockingConnection(url, allowed_mechs="ANONYMOUS")
    expiry = int(time.time()) + 600
    signature = base64.b64encode(hmac.digest(secret.encode(), f"{address}\n{expiry}".encode(), hashlib.sha256)).decode()
    token = f"SharedAccessSignature sr={address}&sig={signature.replace('+', '%2B')}&se={expiry}&skn={user}"
    replies = connection.create_receiver("$cbs", name="replies")
    request = Message(id=1, reply_to="replies", body=token, properties={"operation": "put-token", "name": address})
    connection.create_sender("$cbs").send(request)
    assert replies.receive().properties["status-code"] == 202
else:
    connection = BlockingConnection(url, user=user, password=secret, allowed_mechs="PLAIN", allow_insecure_mechs=True)

properties = {
    "char": char("é"),
    "decimal32": decimal32(0x3180007B),  # 1.23
    "decimal64": decimal64(0x31800000000004D2),  # 12.34
    "symbol": symbol("s"),
    "time": timestamp(1769846400000),
    "ulong": ulong(2**64 - 1),
    "uuid": uuid.UUID(int=1),
}
connection.create_sender(address).send(Message(body=b'{"from":"proton"}', inferred=True, properties=properties))
connection.close()
