scenarios:
  a rejected order is refunded:
    answers: {review: rejected}
    expect: {run: failed, error: REJECTED, undone: [charge], requests: {ship: 0}}
  a refused shipment is refunded:
    replies: {ship: 409}
    expect: {run: failed, undone: [charge]}
  nothing is refunded while the parcel may have left:
    replies: {ship: drop}
    expect: {run: failed, requests: {charge.undo: 0}}
