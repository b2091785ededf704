name: ticket-triage
description: Has a language model rate each support ticket, and tells Slack of the urgent ones.
trigger:
  webhook:
    token: "{{ secrets.HOOK_TOKEN }}"
    dedupe: "{{ trigger.body.id }}"
steps:
  triage:
    type: llm
    base_url: "{{ secrets.LLM_URL }}"   # such as https://api.openai.com/v1
    api_key: "{{ secrets.LLM_KEY }}"
    model: gpt-5-mini
    system: Rate this support ticket. It is urgent if the customer cannot work or is losing money.
    prompt: "{{ trigger.body.text }}"
    schema:
      type: object
      properties:
        urgent: {type: boolean}
        summary: {type: string, description: One sentence}
      required: [urgent, summary]
      additionalProperties: false
    on_error: continue
  route:
    type: path
    branches:
      needs_a_person:   # a ticket that could not be rated may be urgent too
        when: "{{ steps.triage.output.json.urgent | default(true) }}"
        steps:
          tell:
            type: slack
            webhook_url: "{{ secrets.SLACK_URL }}"
            text: "Ticket {{ trigger.body.id }}: {{ steps.triage.output.json.summary | default('not rated') }}"
            retry: {statuses: [429]}
on_failure:   # only Slack can fail this run, so the word goes another way
  page:
    type: telegram
    token: "{{ secrets.TELEGRAM_TOKEN }}"
    chat_id: "{{ secrets.TELEGRAM_CHAT }}"
    text: "Ticket {{ trigger.body.id }} may be urgent, and Slack may not have been told: {{ error.message }}"
