name: inventory-import
description: Imports the warehouse's stock file over SFTP, and sends the levels to the shop's bulk API.
inputs:
  file: {default: /outbox/inventory.csv}
  port: {default: 22}
connections:
  warehouse:
    type: sftp
    host: "{{ secrets.WAREHOUSE_HOST }}"
    port: "{{ input.port }}"
    username: warehouse
    private_key: "{{ secrets.WAREHOUSE_PRIVATE_KEY }}"
    host_key: "{{ secrets.WAREHOUSE_HOST_KEY }}"
  shop:
    base_url: "{{ secrets.SHOP_URL }}"
    auth: {bearer: "{{ secrets.SHOP_TOKEN }}"}
steps:
  stock:
    type: import
    connection: warehouse
    file: "{{ input.file }}"
    collection: inventory
    key: sku
    field_map: {sku: Item No, quantity: On Hand}
  levels:
    type: export
    collection: inventory
    search: "quantity:!="
    batch: 250
    request:
      connection: shop
      url: /inventory/bulk
      json: {levels: "{{ records }}"}
      idempotency_key: true
    results: {items: results, trace_key: "{{ result.sku }}"}
    success_update: {problem: null, synced_at: "{{ now }}"}
    failure_updates:
      - {path: error, update: {problem: "{{ response.body.error }}"}}
on_failure:
  tell:
    type: slack
    webhook_url: "{{ secrets.SLACK_URL }}"
    text: "The shop's stock levels are not up to date: {{ error.message }} {{ run.url }}"
output:
  imported: "{{ steps.stock.output }}"
  sent: "{{ steps.levels.output.sent }}"
  refused: "{{ steps.levels.output.handled }}"
