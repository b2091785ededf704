name: checkout
description: Charges a card, has a person look at a large order, and ships it. A charge that is not shipped is refunded.
vars:
  review_over: 50000 # cents
  warehouse: https://warehouse.example.com
  stripe: https://api.stripe.com
inputs:
  order_id: {required: true}
  cents: {type: integer, required: true}
  customer: {required: true, description: The id of a Stripe customer who has a card}
concurrency: {key: "{{ input.order_id }}", limit: 1}
connections:
  stripe:
    base_url: "{{ vars.stripe }}"
    auth: {bearer: "{{ secrets.STRIPE_KEY }}"}
  warehouse: {base_url: "{{ vars.warehouse }}"}
steps:
  charge:
    type: http
    connection: stripe
    method: POST
    url: /v1/charges
    form: {amount: "{{ input.cents }}", currency: eur, customer: "{{ input.customer }}", description: "Order {{ input.order_id }}"}
    idempotency_key: true
    undo:
      type: http
      connection: stripe
      method: POST
      url: /v1/refunds
      form: {charge: "{{ steps.charge.output.body.id }}"}
      idempotency_key: true
  review:
    type: approval
    when: "{{ input.cents > vars.review_over }}"
    message: "Ship order {{ input.order_id }}, for {{ input.cents / 100 }} EUR?"
    timeout: 2d
    notify:
      ask:
        type: slack
        webhook_url: "{{ secrets.SLACK_URL }}"
        text: "Order {{ input.order_id }} needs a decision: {{ steps.review.url }}"
  ship:
    type: http
    connection: warehouse
    method: POST
    url: /shipments
    json: {order: "{{ input.order_id }}", charge: "{{ steps.charge.output.body.id }}"}
output: {charge: "{{ steps.charge.output.body.id }}"}
