calls:
  - step: trigger_1
    reply: {body: {ticket: T-5}}
  - step: trigger_2
    url: /stocktakes/T-5
    reply:
      - body: {state: counting}
      - body: {snapshot: {id: S-9}}
  - step: fetch
    url: /snapshots/S-9/lines
    reply:
      body: {lines: [{PartNo: A-1, OnHand: 12, Price: {Net: 3.50}}], cursor: A-1}
  - step: fetch
    url: /snapshots/S-9/lines?after=A-1
    reply:
      body: {lines: [{PartNo: B-2, OnHand: 0, Price: {Net: 18}}]}
