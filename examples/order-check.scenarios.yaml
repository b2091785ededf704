scenarios:
  an unknown order is left alone:
    replies: {order: 404}
    expect: {run: completed, output: unknown_order, requests: {order: 1, confirm: 0}}
  a short outage is sat out:
    replies: {order: [503, 503, fixture]}
    expect:
      run: completed
      steps: {order: {status: succeeded, attempts: 3}}
      requests: {confirm: 1}
  a long outage fails the run:
    replies: {order: 503}
    expect: {run: failed, error: STOPPED, told: [tell], requests: {order: 4, confirm: 0}}
  a lost confirmation goes again under its key:
    replies: {confirm: [drop, fixture]}
    expect: {run: completed, requests: {confirm: 2}, repeat: same_key}
