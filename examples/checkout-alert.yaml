name: checkout-alert
description: Emails the team when a checkout fails, unless a person rejected it and all was undone.
trigger: {events: [run_failed], flows: [checkout], at_most_every: 10m}
vars: {mail_host: smtp.example.com, mail_port: 587}
connections:
  mail:
    type: smtp
    host: "{{ vars.mail_host }}"
    port: "{{ vars.mail_port }}"
    username: shop
    password: "{{ secrets.SMTP_PASSWORD }}"
steps:
  tell:
    type: email
    when: "{{ trigger.count > 1 or trigger.error.errorCode != 'REJECTED' or trigger.warnings | length > 0 }}"
    connection: mail
    from: Surefoot <surefoot@example.com>
    to: team@example.com
    subject: "Checkout failed: {{ trigger.error.errorCode }}"
    text: |
      {{ trigger.error.message }}
      {% for warning in trigger.warnings %}{{ warning.message }}
      {% endfor %}Failures since the last email: {{ trigger.count }}. The newest is at {{ trigger.url }}
