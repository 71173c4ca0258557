"""The pack's version, which results record. A test keeps it equal to pyproject.toml's."""

VERSION = "0.4.0"
