input: {order_id: 7}
calls:
  - step: order
    url: /orders/7
    reply: {body: {id: 7, total: 49.90}}
  - step: confirm
    reply: {status: 201, body: {confirmation: C-1007}}
  - step: tell
    reply: {body: ok}
