values: {low: false}
calls:
  - step: price
    reply:
      body:
        So11111111111111111111111111111111111111112: {usdPrice: 112.5}
  - step: trending
    reply:
      body: [{id: JUPyiwrYJFskUPiHa7hkeR8VUtAeFoSYbKedZNsDvCN, symbol: JUP}]
  - step: alert
    reply: {body: ok}
  - step: tell
    reply: {body: ok}
