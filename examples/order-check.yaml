name: order-check
description: Confirms an order, unless the shop does not know it.
inputs:
  order_id: {required: true}
connections:
  shop:
    base_url: "{{ secrets.SHOP_URL }}"
    auth: {bearer: "{{ secrets.SHOP_TOKEN }}"}
steps:
  order:
    type: http
    connection: shop
    url: "/orders/{{ input.order_id }}"
    on_error: continue
  route:
    type: path
    branches:
      unknown_order:
        when: "{{ steps.order.output.statusCode | default(0) == 404 }}"
        steps:
          done: {type: stop}
      broken:
        when: "{{ steps.order.output.error is defined }}"
        steps:
          give_up: {type: stop, fail: "Lookup failed: {{ steps.order.output.error.message }}"}
      fine:
        steps:
          confirm:
            type: http
            connection: shop
            method: POST
            url: /confirmations
            json: {order: "{{ steps.order.output.body.id }}"}
            idempotency_key: true
on_failure:
  tell:
    type: slack
    webhook_url: "{{ secrets.SLACK_URL }}"
    text: "Order {{ input.order_id }} may not be confirmed: {{ error.message }} {{ run.url }}"
output: "{{ steps.route.output.branch }}"
