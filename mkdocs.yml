site_name: Surefoot
site_description: API-integration flows on Temporal
use_directory_urls: false  # so that site/index.html can be read without a server
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

theme:
  name: material
  font: false  # the default fonts come from Google
  features: [navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - tutorial.md
  - How-to guides:
      - how-to/take-a-webhook.md
      - how-to/settle-an-unknown-outcome.md
      - how-to/run-one-at-a-time.md
      - how-to/ask-for-approval.md
      - how-to/undo-a-run.md
      - how-to/send-a-collection.md
      - how-to/keep-two-systems-in-step.md
      - how-to/copy-rows.md
      - how-to/read-a-partners-table.md
      - how-to/import-a-drop-folder.md
      - how-to/sign-in.md
      - how-to/read-every-page.md
      - how-to/pass-on-a-file.md
      - how-to/test-a-flow.md
      - how-to/share-steps.md
      - how-to/write-a-plugin.md
      - how-to/deploy.md
      - how-to/get-alerts.md
      - how-to/temporal-users.md
  - Reference:
      - Writing flows:
          - reference/flows.md
          - reference/steps.md
          - reference/child-flows.md
          - reference/undo.md
          - reference/waiting.md
          - reference/expressions.md
          - reference/errors.md
          - reference/triggers.md
          - reference/concurrency.md
          - reference/events.md
          - reference/drills.md
          - reference/dry-runs.md
          - reference/automations.md
          - reference/limits.md
      - Records:
          - reference/collections.md
          - reference/imports.md
          - reference/tables.md
          - reference/exports.md
          - reference/sync-exports.md
          - reference/error-queue.md
      - Calling other systems:
          - reference/http.md
          - reference/files.md
          - reference/pagination.md
          - reference/connections.md
          - reference/tls-and-proxies.md
          - reference/secrets.md
          - reference/connectors/oauth2.md
          - reference/connectors/files.md
          - reference/connectors/folders.md
          - reference/connectors/databases.md
          - reference/connectors/messages.md
          - reference/connectors/email.md
          - reference/connectors/llm.md
          - reference/connectors/solana.md
      - Interfaces:
          - reference/commands.md
          - reference/console.md
          - reference/rest.md
          - reference/audit.md
          - reference/python.md
          - reference/once.md
      - Operating:
          - reference/settings.md
          - reference/deployment.md
          - reference/monitoring.md
          - reference/backups.md
          - reference/tracing.md
          - reference/replay.md
          - reference/upgrade-notes.md
  - Explanation:
      - explanation/guarantee.md
      - explanation/glossary.md
      - explanation/architecture.md
      - explanation/chaos.md
      - explanation/benchmarks.md
