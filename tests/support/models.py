"""Replies of language models, in each provider's format."""


def completion(content, finish_reason="stop", **more):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": content, **more}}
    return {"choices": [choice], "usage": {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5}}


def message(*texts, stop_reason="end_turn"):
    content = [{"type": "thinking", "thinking": "hm"}, *({"type": "text", "text": text} for text in texts)]
    usage = {"input_tokens": 1, "cache_read_input_tokens": 2, "cache_creation_input_tokens": None, "output_tokens": 2}
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage}
