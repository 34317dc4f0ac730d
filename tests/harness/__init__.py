"""Runs sonde as a user would, and reads its answers. Tests get a `Workspace` from the `work` fixture."""

from harness.recording import Recording, Stacks, record
from harness.workspace import (BUILD, ROOT, CommandFailed, Process, Result, Workspace, installed_sonde, wait_until,
                               workspace)

__all__ = ["BUILD", "ROOT", "CommandFailed", "Process", "Recording", "Result", "Stacks", "Workspace", "installed_sonde",
           "record", "wait_until", "workspace"]
