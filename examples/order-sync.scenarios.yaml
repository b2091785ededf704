scenarios:
  a refused order is queued, and the cursor passes it:
    calls:
      - {step: push, url: /orders/2, reply: {status: 422, body: {error: unknown product}}}
    expect:
      run: completed
      queued: 1
      steps: {push: {output: {sent: 2, failed: 1}}, advance: succeeded}
  a rate limit is waited out:
    replies:
      push: [{status: 429, headers: {Retry-After: 90}}, fixture]
    expect: {run: completed, queued: 0, requests: {push: 4}}
  a failed page leaves the cursor where it was:
    replies: {changed: [fixture, 500]}
    expect: {run: failed, steps: {advance: not_run}, requests: {changed: 5, push: 0}}
  an expired token is renewed once:
    replies: {changed: [401, fixture]}
    expect: {run: completed, requests: {changed/token: 2}}
