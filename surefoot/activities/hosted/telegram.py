"""The `telegram` step: the Bot API's `sendMessage`."""

from urllib.parse import quote

from surefoot.activities.hosted.message import fit, with_wait
from surefoot.activities.hosted.service import ServiceCall, found, with_reason
from surefoot.activities.http.request import join_url
from surefoot.activities.work import Work
from surefoot.flow.errors import Code, StepError
from surefoot.flow.steps.hosted import TelegramStep
from surefoot.flow.values import Json

LIMIT = 4_096
_TOKEN = "Check `token` against the one from @BotFather, without `bot` in front."
_HINTS = {
    400: "Check `chat_id`. A bot can write only to a person who has started it, or to a chat that it is in.",
    401: _TOKEN,
    403: "The bot has been blocked, or is not in that chat, or may not post there.",
    404: _TOKEN,
}


class TelegramMessage(ServiceCall):
    default_base_url = "https://api.telegram.org"

    def __init__(self, work: Work[TelegramStep]) -> None:
        super().__init__(work)
        token = self._text(work.step.token).strip()
        if not token:
            raise StepError(Code.CREDENTIAL_ERROR, "`token` is empty", _TOKEN)
        work.mask.add(token)
        url = join_url(self._aim(), f"/bot{quote(token, safe=':')}/sendMessage")
        # Without a `parse_mode`, Telegram takes the text as it is.
        self._load(url, {"chat_id": work.evaluate(work.step.chat_id), "text": fit(self._text(work.step.text), LIMIT)})

    def _read(self, body: Json) -> Json:
        if not isinstance(body, dict):
            message = "The reply is not one of Telegram's Bot API"
            raise StepError(Code.PARSE_ERROR, message, "Check `base_url`.", maybe_applied=True)
        if body.get("ok") is False:
            refusal = StepError(Code.RESPONSE_ERROR, "Telegram refused the message")
            raise with_reason(refusal, body.get("description"), None)
        return {"messageId": found(body, "result", "message_id")}

    def _explain(self, error: StepError, status: int, body: Json) -> StepError:
        moved_to = found(body, "parameters", "migrate_to_chat_id")
        is_moved = isinstance(moved_to, int)
        hint = f"The group has become a supergroup. Set `chat_id` to {moved_to}." if is_moved else _HINTS.get(status)
        return with_wait(with_reason(error, found(body, "description"), hint), found(body, "parameters", "retry_after"))
