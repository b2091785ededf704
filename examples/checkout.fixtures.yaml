input: {order_id: A-17, cents: 64000, customer: cus_1}
answers:
  review: approved
calls:
  - step: charge
    reply: {body: {id: ch_1, paid: true}}
  - step: charge.undo
    reply: {body: {id: re_1, status: succeeded}}
  - step: ask
    reply: {body: ok}
  - step: ship
    reply: {status: 201, body: {id: S-1}}
