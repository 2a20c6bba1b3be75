# Checks that need prompts, resources, logging or elicitation. The host serves only tools.
server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
  # A provider's panic is a tool's error, as it is without a task, so no task is ever "failed".
  - tasks-lifecycle:sep-2663-tasks-get-status-failed
  # It wants the bare text "Hello, sep-2243!", and a result's text is always {execution, result}.
  - tasks-request-headers:tasks-headers-tolerate-mcp-method-on-tools-call
