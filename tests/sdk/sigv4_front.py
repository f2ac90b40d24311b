"""Checks each request's SigV4 signature with botocore, as Bedrock would, and relays the good ones to a provider.

Usage: sigv4_front.py PROVIDER_URL
"""

import json
import re
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

KEY_ID, SECRET, REGION = "AKIAGATEWAY", "made-up", "eu-west-1"
AUTHORIZATION = re.compile(rf"AWS4-HMAC-SHA256 Credential={KEY_ID}/\S+, ?SignedHeaders=(\S+), ?Signature=(\w+)")


class Front(BaseHTTPRequestHandler):
    def complaint(self, body: bytes) -> str | None:
        authorization = self.headers.get("authorization", "")
        if authorization.startswith("Bearer "):
            return None
        if not (found := AUTHORIZATION.fullmatch(authorization)):
            return "The security token included in the request is invalid."
        if self.headers.get("x-amz-security-token") == "expired":
            return "The security token included in the request is expired"
        names = found[1].split(";")
        if "x-forwarded-for" in names:
            return "A load balancer has changed a header that the signature covers."
        headers = {name: ",".join(self.headers.get_all(name, [])) for name in names}
        request = AWSRequest("POST", f"http://{self.headers['host']}{self.path}", headers=headers, data=body)
        request.context["timestamp"] = self.headers["x-amz-date"]
        service = "bedrock" if self.path.startswith("/model/") else "bedrock-mantle"
        signer = SigV4Auth(Credentials(KEY_ID, SECRET), service, REGION)
        expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        return None if expected == found[2] else "The request signature we calculated does not match."

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if complaint := self.complaint(body):
            self.answer(403, "application/json", json.dumps({"message": complaint}).encode())
            return
        provider = HTTPConnection(sys.argv[1].removeprefix("http://"))
        provider.request("POST", self.path, body, dict(self.headers))
        response = provider.getresponse()
        self.answer(response.status, response.headers["content-type"], response.read())

    def answer(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Front)
    print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
