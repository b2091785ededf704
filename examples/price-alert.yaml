name: price-alert
description: Tells Slack when SOL falls below a price, once for each fall. A flaky feed does not hold the alert back.
trigger: {every: 5m}
timeout: 2m
inputs:
  mint: {default: So11111111111111111111111111111111111111112}
  below: {default: 120, description: In US dollars}
connections:
  jupiter:
    base_url: "{{ secrets.JUPITER_URL }}" # https://api.jup.ag
steps:
  price:
    type: token_price
    connection: jupiter
    mints: ["{{ input.mint }}"]
  trending: # nice to have, so a short try, and the run goes on without it
    type: token_feed
    connection: jupiter
    feed: trending
    limit: 3
    needs: []
    retry: {max_attempts: 2, initial_interval: 250ms}
    on_error: skip
  is_low:
    type: set
    needs: [price]
    value: "{{ steps.price.output.prices[input.mint] < input.below | float }}"
  was_low: {type: get_value, key: low, default: false}
  route:
    type: path
    branches:
      fell:
        when: "{{ steps.is_low.output and not steps.was_low.output.value }}"
        steps:
          alert:
            type: slack
            webhook_url: "{{ secrets.SLACK_URL }}"
            text: >-
              SOL is at ${{ steps.price.output.prices[input.mint] }}.
              Trending: {{ steps.trending.output.tokens | default([]) | map(attribute='symbol') | join(', ') or 'unknown' }}
  remember: {type: set_value, key: low, value: "{{ steps.is_low.output }}"}
pause_after: 4
on_pause:
  tell: {type: slack, webhook_url: "{{ secrets.SLACK_URL }}", text: "The price alert is paused: {{ error.message }}"}
