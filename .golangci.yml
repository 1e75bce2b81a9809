version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  exclusions:
    rules:
      - { path: _test\.go, linters: [unparam] }
  settings:
    gocritic:
      # Buffers are reused under another name on purpose.
      disabled-checks: [appendAssign]
    depguard:
      rules:
        # Imports point one way. Each rule lists all of evsnow that its folder may import; a $ leaves out the packages below.
        event:
          list-mode: lax
          files: ["${base-path}/engine/internal/event/**", "!$test"]
          allow:
            - evsnow/engine/internal/event
          deny:
            - { pkg: evsnow/, desc: "event is below everything else" }
        flow:
          list-mode: lax
          files: ["${base-path}/engine/internal/flow/**", "!$test"]
          allow:
            - evsnow/engine/internal/event
          deny:
            - { pkg: evsnow/, desc: "the loop knows no source, sink or setting" }
            - { pkg: github.com/Azure/, desc: the loop knows no SDK }
            - { pkg: github.com/twmb/, desc: the loop knows no SDK }
            - { pkg: github.com/snowflakedb/, desc: the loop knows no SDK }
        transform:
          list-mode: lax
          files: ["${base-path}/engine/internal/transform/**", "!$test"]
          allow:
            - evsnow/config
            - evsnow/engine/internal/event
            - evsnow/engine/internal/flow
            - evsnow/engine/internal/transform
            - evsnow/internal/jqsyntax
          deny:
            - { pkg: evsnow/, desc: "a transform knows no source or sink, and does no I/O" }
        deadletter:
          list-mode: lax
          files: ["${base-path}/engine/internal/deadletter/**", "!$test"]
          allow:
            - evsnow/engine/internal/event
            - evsnow/engine/internal/flow
          deny:
            - { pkg: evsnow/, desc: "a dead letter is only a file" }
        client:
          list-mode: lax
          files: ["${base-path}/engine/internal/client/**", "!$test"]
          allow:
            - evsnow/config
            - evsnow/checkpoint
            - evsnow/engine/internal/event
            - evsnow/engine/internal/flow
            - evsnow/engine/internal/client
          deny:
            - { pkg: evsnow/, desc: "a client knows no source or sink" }
        source:
          list-mode: lax
          files: ["${base-path}/engine/internal/source/**", "!$test"]
          allow:
            - evsnow/config
            - evsnow/checkpoint
            - evsnow/engine/internal/event
            - evsnow/engine/internal/flow
            - evsnow/engine/internal/transform
            - evsnow/engine/internal/client
            - evsnow/engine/internal/source$
          deny:
            - { pkg: evsnow/, desc: "a source knows no sink, and no other source" }
        sink:
          list-mode: lax
          files: ["${base-path}/engine/internal/sink/**", "!$test"]
          allow:
            - evsnow/config
            - evsnow/engine/internal/event
            - evsnow/engine/internal/flow
            - evsnow/engine/internal/transform
            - evsnow/engine/internal/client
            - evsnow/engine/internal/sink
          deny:
            - { pkg: evsnow/, desc: "a sink knows no source" }
        observe:
          list-mode: lax
          files: ["${base-path}/engine/internal/observe/**", "!$test"]
          allow:
            - evsnow/config
            - evsnow/engine/internal/event
            - evsnow/engine/internal/flow
            - evsnow/engine/internal/client
            - evsnow/engine/internal/source$
          deny:
            - { pkg: evsnow/, desc: "an observer sees only events, snapshots and hooks" }
        wire:
          list-mode: lax
          files: ["${base-path}/engine/internal/wire/**", "!$test"]
          allow:
            - evsnow/config
            - evsnow/engine/internal/event
            - evsnow/engine/internal/flow
            - evsnow/engine/internal/transform
            - evsnow/engine/internal/client
            - evsnow/engine/internal/deadletter
            - evsnow/engine/internal/source
            - evsnow/engine/internal/sink
          deny:
            - { pkg: evsnow/, desc: "wire only constructs what is below it" }
        engine:
          list-mode: lax
          files: ["${base-path}/engine/*.go", "${base-path}/engine/ops/*.go", "!$test"]
          allow:
            - evsnow/config
            - evsnow/checkpoint
            - evsnow/engine$
            - evsnow/engine/internal/event
            - evsnow/engine/internal/flow
            - evsnow/engine/internal/client
            - evsnow/engine/internal/deadletter
            - evsnow/engine/internal/observe
            - evsnow/engine/internal/wire
            - evsnow/engine/internal/source$
            - evsnow/engine/internal/sink$
            - evsnow/engine/internal/dev/sample
            - evsnow/internal/jqsyntax
          deny:
            - { pkg: evsnow/, desc: "ask the Kind, which wire finds; do not name one" }
        settings:
          list-mode: lax
          files: ["${base-path}/config/**", "${base-path}/checkpoint/**", "!$test"]
          allow:
            - evsnow/config
            - evsnow/schemas
            - evsnow/internal/jqsyntax
          deny:
            - { pkg: evsnow/, desc: "settings and checkpoints are below the engine" }
        console:
          list-mode: lax
          files: ["${base-path}/tui/**", "!$test"]
          allow:
            - evsnow/config
            - evsnow/engine
            - evsnow/internal/importer
            - evsnow/internal/pipeline
            - evsnow/tui
          deny:
            - { pkg: evsnow/, desc: "the console is below the commands" }
        stand-ins:
          files: ["${base-path}/engine/internal/dev/standin/**", "!$test"]
          deny:
            - { pkg: evsnow/engine/internal/client, desc: a stand-in shares no protocol code with its client }
            - { pkg: github.com/Azure/azure-sdk-for-go, desc: a stand-in shares no protocol code with its client }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
