trigger:
  body: {id: 311, text: The checkout is down and we cannot take orders.}
calls:
  - step: triage
    reply:
      body:
        choices:
          - finish_reason: stop
            message: {content: '{"urgent": true, "summary": "The checkout is down."}'}
  - step: tell
    reply: {body: ok}
  - step: page
    reply: {body: {ok: true, result: {message_id: 1}}}
