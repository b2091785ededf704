calls:
  - step: stock
    url: /outbox/inventory.csv
    reply:
      body: |
        Item No,On Hand
        A-1,12
        B-2,0
  - step: levels
    reply:
      body:
        results: [{sku: A-1}, {sku: B-2, error: unknown product}]
  - step: tell
    reply: {body: ok}
