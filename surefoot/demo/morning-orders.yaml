name: morning-orders
description: Charges the first open order and ships them all, at a shop whose API fails in many ways.
inputs:
  port: {required: true, description: Where the demo's shop listens.}
connections:
  shop:
    base_url: "http://127.0.0.1:{{ input.port }}"

steps:
  # A read is retried by itself: after 1, 2 and 4 seconds.
  orders:
    type: http
    connection: shop
    url: /orders

  # With `skip`, a failure takes only the steps that depend on this one with it.
  reviews:
    type: http
    connection: shop
    url: /reviews
    on_error: skip
  stars:
    type: set
    value: "{{ steps.reviews.output.body.reviews | sum(attribute='stars') }}"

  # With `continue`, the error becomes data for a path to branch on.
  customer:
    type: http
    needs: [orders]
    connection: shop
    url: "/customers/{{ steps.orders.output.body.orders[0].customer }}"
    on_error: continue
  route:
    type: path
    branches:
      unknown_customer:
        when: "{{ steps.customer.output.error is defined }}"
        steps:
          flag:
            type: http
            connection: shop
            method: POST
            url: /notes
            json: {text: "Charging as a guest: {{ steps.customer.output.error.message }}"}
      known_customer:
        steps:
          greeting: {type: set, value: "Hello, {{ steps.customer.output.body.name }}"}

  # A write with no reply is never just sent again. `verify` asks the shop whether it arrived.
  charge:
    type: http
    connection: shop
    method: POST
    url: /payments
    json:
      order: "{{ steps.orders.output.body.orders[0].id }}"
      cents: "{{ steps.orders.output.body.orders[0].total }}"
    verify:
      url: /payments
      query: {order: "{{ steps.orders.output.body.orders[0].id }}"}
      found: "{{ response.body is not empty }}"

  # An export accounts for every record. What a rule does not handle goes to the error queue, and stops no other.
  keep:
    type: import
    collection: demo-orders
    items: "{{ steps.orders.output.body.orders }}"
  ship:
    type: export
    collection: demo-orders
    search: "status:=new"
    request:
      connection: shop
      url: /shipments
      json: {order: "{{ record.id }}", sku: "{{ record.sku }}", zip: "{{ record.zip }}"}
    success_update: {status: shipped}
    failure_updates:
      - {status: 409, contains: OUT_OF_STOCK, update: {status: backorder}}

output: "{{ steps.charge.output.body[0] }}"
