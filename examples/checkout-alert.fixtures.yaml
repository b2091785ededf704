calls:
  - step: tell
    reply: {body: {}}
