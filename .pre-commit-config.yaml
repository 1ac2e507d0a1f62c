# The hooks run the tools in .venv, as `make lint` does. Run `make engines` once to install them.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: layers
        name: imports point down the layers
        entry: .venv/bin/lint-imports
        language: system
        types: [python]
        pass_filenames: false
      - id: protos
        name: message classes match their schemas
        entry: .venv/bin/python proto/generate.py
        language: system
        files: ^proto/(schemas/|generate\.py)
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        types: [python]
        pass_filenames: false
        stages: [pre-push]
