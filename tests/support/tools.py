"""What a test needs from outside the project."""

import importlib.util
import os
import shutil

import pytest

from support.paths import CACHE


def unavailable(why):
    """Skips the test; but CI, which installs everything, must not pass with tests left out."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def tool(name, group):
    """The path of a program that this group in deploy/dependencies provides."""
    folders = os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(CACHE / "bin")])
    path = shutil.which(name, path=folders)
    if not path:
        unavailable(f"{name} is missing; `deploy/install-deps {group}` installs it")
    return path


def skip_without_module(name):
    """Unlike pytest.importorskip, it does not spend seconds on importing a framework."""
    if not importlib.util.find_spec(name):
        pytest.skip(f"{name} is not installed", allow_module_level=True)
