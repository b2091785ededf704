collections:
  orders:
    - {id: 1, status: packed, street: 4 Mill Lane}
    - {id: 2, status: packed, street: 1 Lighthouse Rock}
    - {id: 3, status: new, street: 9 High Street}
calls:
  - step: export_1
    reply: {status: 201, body: {label: L-0001}}
  - step: export_1
    sent: {reference: 2}
    reply: {status: 422, body: {reason: not served}}
