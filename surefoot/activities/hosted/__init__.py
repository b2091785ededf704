"""Language models and chat messages."""

from surefoot.activities.attempt import Prepare
from surefoot.activities.hosted.anthropic import AnthropicCall
from surefoot.activities.hosted.discord import DiscordMessage
from surefoot.activities.hosted.openai import OpenAiCall
from surefoot.activities.hosted.slack import SlackMessage
from surefoot.activities.hosted.telegram import TelegramMessage

_PROVIDERS: dict[str, Prepare] = {"openai": OpenAiCall, "anthropic": AnthropicCall}

STEPS: dict[str, Prepare] = {
    "llm": lambda work: _PROVIDERS[work.step.provider](work),
    "slack": SlackMessage,
    "discord": DiscordMessage,
    "telegram": TelegramMessage,
}
