"""An authorization server after RFC 6749, whose refresh tokens can be used once."""

import base64
from urllib.parse import parse_qsl, unquote_plus

from tests.support.api import reply

CLIENT = ("the client", "s3cret+/:of the client")


class Issuer:
    def __init__(self, api, **extras):
        self.issued, self.valid, self.refresh, self.extras = 0, set(), "refresh-token-0", extras
        api.script("/token", self)

    def __call__(self, request):
        form = dict(parse_qsl(request.body.decode()))
        login = base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic ")).decode()
        client = tuple(map(unquote_plus, login.split(":"))) if login else (form["client_id"], form.get("client_secret"))
        if client != CLIENT:
            return reply(401, {"error": "invalid_client"})
        answer = {"access_token": f"access-token-{self.issued + 1}", "token_type": "Bearer", "expires_in": 3600}
        if form["grant_type"] == "refresh_token":
            if form["refresh_token"] != self.refresh:
                return reply(400, {"error": "invalid_grant", "error_description": f"{form['refresh_token']} is spent"})
            self.refresh = answer["refresh_token"] = f"refresh-token-{self.issued + 1}"
        self.issued += 1
        self.valid = {f"Bearer {answer['access_token']}"}
        return answer | self.extras

    def revoke(self):
        self.valid = set()

    def guard(self, answer=200):
        return lambda request: answer if request.headers.get("authorization") in self.valid else 401

    def revoking(self, answer=200):
        """Answers, and then forgets the access token."""

        def then(_):
            self.revoke()
            return answer

        return self.guard(then)


def login(keys="refresh_token: refresh-token-0,"):
    return f'auth: {{oauth2: {{{keys} token_url: API/token, client_id: {CLIENT[0]}, client_secret: "{CLIENT[1]}"}}}},'
