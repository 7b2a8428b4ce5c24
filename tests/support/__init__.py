"""Helpers for the end-to-end tests."""

from .environment import (
    ROOT,
    SANITIZED,
    WEIR,
    cap,
    missing,
    repeats,
    require_tool,
    shared_data,
    wait_for,
)
from .project import Process, Project, Result, json_lines
from .server import Response, Server

__all__ = [
    "ROOT",
    "SANITIZED",
    "WEIR",
    "Process",
    "Project",
    "Response",
    "Result",
    "Server",
    "cap",
    "json_lines",
    "missing",
    "repeats",
    "require_tool",
    "shared_data",
    "wait_for",
]
