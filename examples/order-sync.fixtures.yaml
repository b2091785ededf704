values: {revision: 40}
calls:
  - step: changed/token
    reply: {body: {access_token: a-shop-token, expires_in: 3600}}
  - step: changed
    url: /orders?after_revision=40
    reply:
      body: {orders: [{id: 1, revision: 41}, {id: 2, revision: 42}], next: second}
  - step: changed
    url: /orders?after_revision=40&page_token=second
    reply:
      body: {orders: [{id: 3, revision: 43}], next: null}
  - step: push
    url: /orders/*
    reply: 204
  - step: tell
    reply: {body: ok}
